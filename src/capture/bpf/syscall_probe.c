#include "capture/bpf/syscall_probe.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/capability.h"
#include "capture/bpf/syscall_layout.h"

#define FIRST_PID_NAMESPACE 0xeffffffc

/* Calls come last, so that no thread is followed before its end can be seen. */
static const char *const programs[SYSCALL_PROGRAMS] = {"ferv_task_exit", "ferv_task_fork",
                                                       "ferv_sys_exit", "ferv_sys_enter"};

static int map_of(const struct syscall_probe *probe, const char *name)
{
    return bpf_map__fd(bpf_unit_map(&probe->unit, name));
}

static struct syscall_settings settings_for(const struct syscall_probe_setup *setup)
{
    struct syscall_settings settings = {
        .own_pid = target_is_cpu_wide(setup->target) ? (u32)getpid() : 0,
        .mode = setup->arch->saved.mode,
        .mode_of_32_bit_code = setup->arch->saved.mode_of_32_bit_code,
        .has_cpus = setup->target->cpus.count,
        .has_cgroup = setup->target->cgroup,
        .only_totals = setup->only_totals};
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE) {
        settings.namespace_device = (u64)major(namespace.st_dev) << 20 | minor(namespace.st_dev);
        settings.namespace_inode = namespace.st_ino;
    }
    return settings;
}

static struct error *load(struct bpf_unit *unit, const struct syscall_probe_setup *setup)
{
    const struct target *target = setup->target;
    struct syscall_settings settings = settings_for(setup);
    TRY(bpf_unit_open(unit, UNIT_TRACE, &settings, sizeof(settings)));
    if (bpf_unit_obstacle())
        return error_new("tracepoints and BPF need root%s",
                         kernel_has_perfmon() ? ", or CAP_BPF and CAP_PERFMON" : "");
    bpf_map__set_max_entries(bpf_unit_map(unit, "seeds"),
                             (u32)(target->pids.count + target->tids.count + 1));
    bpf_map__set_max_entries(bpf_unit_map(unit, "cpus"), (u32)target->cpus.count + 1);
    bpf_map__set_autocreate(bpf_unit_map(unit, "cpus"), settings.has_cpus);
    bpf_map__set_autocreate(bpf_unit_map(unit, "cgroup"), settings.has_cgroup);
    bpf_map__set_autocreate(bpf_unit_map(unit, setup->only_totals ? "ring" : "totals"), false);
    bpf_program__set_autoload(bpf_unit_program(unit, "ferv_task_fork"),
                              target->pids.count || !target->tids.count);
    return bpf_unit_load(unit);
}

static void describe_calls(int calls, const struct syscall_probe_setup *setup)
{
    const struct arch *arch = setup->arch;
    for (u32 number = 0; number < SYSCALL_LIMIT; number++) {
        struct call_entry entry = {.is_wanted = setup->wanted[number],
                                   .is_wanted_elsewhere = setup->wanted_elsewhere[number]};
        unsigned places[SYSCALL_PATHS];
        syscall_find_paths(syscall_by_number(arch, number), places);
        for (size_t i = 0; i < SYSCALL_PATHS; i++)
            entry.paths[i] =
                places[i] < SYSCALL_ARGUMENTS ? (u8)(arch->saved.arguments[places[i]] + 1) : 0;
        bpf_map_update_elem(calls, &number, &entry, BPF_ANY);
    }
}

static void add_seed(int seeds, u32 key, u32 first_call)
{
    bpf_map_update_elem(seeds, &key, &first_call, BPF_ANY);
}

static void add_seeds(int seeds, const struct syscall_probe_setup *setup)
{
    if (target_is_command(setup->target))
        add_seed(seeds, (u32)setup->child,
                 (u32)syscall_by_name("execve")->numbers[setup->arch->syscall_column] + 1);
    vec_each (pid, &setup->target->pids)
        add_seed(seeds, (u32)*pid, 0);
    vec_each (tid, &setup->target->tids)
        add_seed(seeds, SEED_OF_THREAD | (u32)*tid, 0);
}

static struct error *add_places(const struct syscall_probe *probe,
                                const struct syscall_probe_setup *setup)
{
    vec_each (cpu, &setup->target->cpus)
        bpf_map_update_elem(map_of(probe, "cpus"), cpu, cpu, BPF_ANY);
    if (setup->target->cgroup &&
        bpf_map_update_elem(map_of(probe, "cgroup"), &(u32){0}, &setup->cgroup, BPF_ANY) != 0)
        return error_new("BPF takes only a cgroup of version 2: %s", strerror(errno));
    return NULL;
}

/* libbpf reads until the ring is empty, which in a flood is never. So a pump takes one ringful. */
static int pass_on(void *context, void *bytes, size_t size)
{
    struct syscall_probe *probe = context;
    const struct ring_event *raw = bytes;
    struct syscall_event event = {.step = (enum syscall_step)raw->step,
                                  .time = raw->time,
                                  .task = raw->task,
                                  .pid = (i32)raw->pid,
                                  .tid = (i32)raw->tid,
                                  .cpu = (i32)raw->cpu,
                                  .number = raw->number,
                                  .result = raw->result};
    memcpy(event.comm, raw->comm, COMM_SIZE - 1);
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        event.arguments[i] = raw->saved[probe->arch->saved.arguments[i]];
    for (size_t i = 0; i < SYSCALL_PATHS && size == sizeof(*raw); i++)
        event.paths[i] = raw->path_sizes[i] > 0 ? raw->paths[i] : NULL;
    probe->sink->add(probe->sink->context, &event);
    probe->pumped += BPF_RINGBUF_HDR_SZ + size;
    return probe->pumped < SYSCALL_RING_SIZE ? 0 : -EAGAIN;
}

struct error *syscall_probe_open(struct syscall_probe *probe,
                                 const struct syscall_probe_setup *setup)
{
    *probe = (struct syscall_probe){.arch = setup->arch, .sink = setup->sink};
    TRY(load(&probe->unit, setup));
    if (!setup->only_totals &&
        !(probe->ring = ring_buffer__new(map_of(probe, "ring"), pass_on, probe, NULL)))
        return error_new("BPF's ring cannot be mapped: %s", strerror(errno));
    describe_calls(map_of(probe, "calls"), setup);
    add_seeds(map_of(probe, "seeds"), setup);
    TRY(add_places(probe, setup));
    for (size_t i = 0; i < SYSCALL_PROGRAMS; i++) {
        const struct bpf_program *program = bpf_unit_program(&probe->unit, programs[i]);
        if (bpf_program__autoload(program) && !(probe->links[i] = bpf_program__attach(program)))
            return error_new("the kernel attaches no program to %s: %s",
                             bpf_program__section_name(program), strerror(errno));
    }
    return NULL;
}

void syscall_probe_stop(struct syscall_probe *probe)
{
    for (size_t i = SYSCALL_PROGRAMS; i--;) {
        bpf_link__destroy(probe->links[i]);
        probe->links[i] = NULL;
    }
}

void syscall_probe_close(struct syscall_probe *probe)
{
    syscall_probe_stop(probe);
    ring_buffer__free(probe->ring);
    bpf_unit_close(&probe->unit);
    *probe = (struct syscall_probe){0};
}

void syscall_probe_pump(struct syscall_probe *probe)
{
    probe->pumped = 0;
    if (probe->ring)
        ring_buffer__consume(probe->ring);
}

void syscall_probe_read_totals(const struct syscall_probe *probe, syscall_totals *totals)
{
    if (probe->ring)
        return;
    int map = map_of(probe, "totals");
    struct syscall_total_key key;
    struct syscall_total total;
    for (const void *last = NULL; bpf_map_get_next_key(map, last, &key) == 0; last = &key)
        if (bpf_map_lookup_elem(map, &key, &total) == 0)
            vec_push(totals, total);
}

u64 syscall_probe_count_lost(const struct syscall_probe *probe)
{
    u64 lost = 0;
    bpf_map_lookup_elem(map_of(probe, "lost"), &(u32){0}, &lost);
    return lost;
}
