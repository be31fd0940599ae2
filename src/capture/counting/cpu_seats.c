#include "capture/counting/cpu_seats.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/process/target.h"

#define CPUS "/devices/system/cpu"

static i32 read_id(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/topology/%s", folder, name);
    i64 id = file_read_number(path, 0); /* -1 where the firmware does not say */
    return (i32)MAX(id, 0);
}

/* A kernel without NUMA has no link to a node, and then all are in the first. */
static i32 read_node(const char *folder)
{
    string_vec names = {0};
    u64 node = 0;
    file_list(&names, "%s", folder);
    vec_each (name, &names)
        if (text_starts(*name, "node") && text_to_u64(*name + strlen("node"), &node))
            break;
    string_vec_deinit(&names);
    return (i32)node;
}

void cpu_seats_read(topology *seats)
{
    const char *root = getenv("SYSFS_PATH");
    AUTO_FREE char *other = root ? xasprintf("%s" CPUS, root) : NULL;
    const char *cpus = other && access(other, F_OK) == 0 ? other : "/sys" CPUS;
    i32_vec online = {0};
    cpus_list_online(&online);
    vec_each (cpu, &online) {
        AUTO_FREE char *folder = xasprintf("%s/cpu%d", cpus, *cpu);
        vec_extend_to(seats, (size_t)*cpu + 1);
        seats->items[*cpu] =
            (struct cpu_seat){read_id(folder, "physical_package_id"), read_id(folder, "die_id"),
                              read_id(folder, "core_id"), read_node(folder), true};
    }
    vec_deinit(&online);
}
