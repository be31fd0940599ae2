#include "capture/host.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

void host_facts_read(struct host_facts *host)
{
    *host = (struct host_facts){
        .cpus_online = (u32)sysconf(_SC_NPROCESSORS_ONLN),
        .cpus_available = (u32)sysconf(_SC_NPROCESSORS_CONF),
        .memory_kib = (u64)sysconf(_SC_PHYS_PAGES) * (u64)sysconf(_SC_PAGESIZE) / KIB,
    };
    uname(&host->names);
    /* Only the first CPU's part is read: the whole file takes long on a large machine. */
    char text[KIB] = {0};
    AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    file_read_at(fd, text, sizeof(text) - 1, 0);
    const char *name = text_field(text, "model name");
    if (name)
        snprintf(host->cpu, sizeof(host->cpu), "%.*s", (int)strcspn(name, "\n"), name);
    AUTO_FREE char *boot = file_read_text("/proc/sys/kernel/random/boot_id");
    host->boot = boot ? strtoull(boot, NULL, 16) : 0;
}

const struct arch *host_arch(void)
{
    struct utsname names;
    return uname(&names) == 0 ? arch_by_name(names.machine) : NULL;
}
