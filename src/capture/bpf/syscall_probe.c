#include "capture/bpf/syscall_probe.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "capture/process/thread_state.h"

#define RING_SIZE (32 * MIB)
#define MOST_TASKS 32768
#define MOST_TOTALS 131072
#define FIRST_PID_NAMESPACE 0xeffffffc
#define TOTAL_KEY_SIZE offsetof(struct syscall_total, calls)

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static bool create_maps(struct syscall_programs *programs, const struct syscall_probe_setup *setup)
{
    u32 seeds = (u32)(setup->target->pids.count + setup->target->tids.count + 1);
    return (programs->lost = bpf_map_create(BPF_MAP_TYPE_ARRAY, sizeof(u32), sizeof(u64), 1)) >=
               0 &&
           (programs->tasks = bpf_map_create(BPF_MAP_TYPE_HASH, sizeof(u64),
                                             sizeof(struct task_entry), MOST_TASKS)) >= 0 &&
           (programs->seeds = bpf_map_create(BPF_MAP_TYPE_HASH, sizeof(u32), sizeof(u32), seeds)) >=
               0 &&
           (programs->calls = bpf_map_create(BPF_MAP_TYPE_ARRAY, sizeof(u32),
                                             sizeof(struct call_entry), SYSCALL_LIMIT)) >= 0 &&
           (setup->only_totals
                ? (programs->totals =
                       bpf_map_create(BPF_MAP_TYPE_HASH, TOTAL_KEY_SIZE,
                                      sizeof(struct syscall_total) - TOTAL_KEY_SIZE, MOST_TOTALS))
                : (programs->ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, 0, 0, RING_SIZE))) >= 0;
}

static void add_seed(const struct syscall_programs *programs, u32 key, u32 first_call)
{
    bpf_map_do(BPF_MAP_UPDATE_ELEM, programs->seeds, &key, &first_call);
}

static void fill_maps(const struct syscall_programs *programs,
                      const struct syscall_probe_setup *setup)
{
    const struct arch *arch = setup->arch;
    for (u32 number = 0; number < SYSCALL_LIMIT; number++) {
        struct call_entry entry = {.is_wanted = setup->wanted[number]};
        unsigned places[SYSCALL_PATHS];
        syscall_find_paths(syscall_by_number(arch, number), places);
        for (size_t i = 0; i < SYSCALL_PATHS; i++)
            entry.paths[i] =
                places[i] < SYSCALL_ARGUMENTS ? (u8)(arch->saved.arguments[places[i]] + 1) : 0;
        bpf_map_do(BPF_MAP_UPDATE_ELEM, programs->calls, &number, &entry);
    }
    if (target_is_command(setup->target))
        add_seed(programs, (u32)setup->child,
                 (u32)syscall_by_name("execve")->numbers[arch->syscall_column] + 1);
    vec_each (pid, &setup->target->pids)
        add_seed(programs, (u32)*pid, 0);
    vec_each (tid, &setup->target->tids)
        add_seed(programs, SEED_OF_THREAD | (u32)*tid, 0);
}

static bool map_ring(struct syscall_probe *probe)
{
    void *consumed =
        mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, probe->programs.ring, 0);
    void *produced = mmap(NULL, page_size() + 2 * RING_SIZE, PROT_READ, MAP_SHARED,
                          probe->programs.ring, (off_t)page_size());
    probe->consumed = consumed == MAP_FAILED ? NULL : consumed;
    probe->produced = produced == MAP_FAILED ? NULL : produced;
    return probe->consumed && probe->produced;
}

int syscall_probe_open(struct syscall_probe *probe, const struct syscall_probe_setup *setup)
{
    /* Calls come last, so that no thread is followed before its end can be seen. */
    static const struct {
        const char *tracepoint;
        void (*write)(struct bpf_code *code, const struct syscall_programs *programs);
    } parts[] = {{"sched_process_exit", syscall_program_end},
                 {"sched_process_fork", syscall_program_fork},
                 {"sys_exit", syscall_program_exit},
                 {"sys_enter", syscall_program_enter}};
    struct stat namespace = {0};
    *probe = (struct syscall_probe){{setup->arch,
                                     -1,
                                     -1,
                                     -1,
                                     -1,
                                     -1,
                                     -1,
                                     target_is_cpu_wide(setup->target) ? getpid() : 0,
                                     {0}},
                                    {-1, -1, -1, -1},
                                    NULL,
                                    NULL};
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE) {
        probe->programs.pid_namespace[0] =
            (u64)major(namespace.st_dev) << 20 | minor(namespace.st_dev);
        probe->programs.pid_namespace[1] = namespace.st_ino;
    }
    if (!create_maps(&probe->programs, setup) || (!setup->only_totals && !map_ring(probe)))
        return errno;
    fill_maps(&probe->programs, setup);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        struct bpf_code code = {0};
        if (parts[i].write == syscall_program_fork && setup->target->tids.count &&
            !setup->target->pids.count)
            continue;
        parts[i].write(&code, &probe->programs);
        if ((probe->links[i] = bpf_attach(&code, parts[i].tracepoint)) < 0)
            return errno;
    }
    return 0;
}

void syscall_probe_stop(struct syscall_probe *probe)
{
    for (size_t i = ARRAY_SIZE(probe->links); i--;)
        fd_close(&probe->links[i]);
}

void syscall_probe_close(struct syscall_probe *probe)
{
    struct syscall_programs *programs = &probe->programs;
    int *const maps[] = {&programs->tasks, &programs->seeds,  &programs->calls,
                         &programs->lost,  &programs->totals, &programs->ring};
    syscall_probe_stop(probe);
    if (probe->consumed)
        munmap(probe->consumed, page_size());
    if (probe->produced)
        munmap((void *)probe->produced, page_size() + 2 * RING_SIZE);
    array_each (map, maps)
        fd_close(*map);
}

static void pass_on(const struct arch *arch, const struct ring_event *raw, size_t size,
                    const struct syscall_sink *sink)
{
    struct syscall_event event = {.step = (enum syscall_step)raw->step,
                                  .time = raw->time,
                                  .task = raw->task,
                                  .pid = (i32)raw->pid,
                                  .tid = (i32)raw->tid,
                                  .number = (u32)raw->number,
                                  .result = raw->result};
    memcpy(event.comm, raw->comm, COMM_SIZE - 1);
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        event.arguments[i] = raw->saved[arch->saved.arguments[i]];
    for (size_t i = 0; i < SYSCALL_PATHS && size == sizeof(*raw); i++)
        event.paths[i] = raw->path_sizes[i] > 0 ? raw->paths[i] : NULL;
    sink->add(sink->context, &event);
}

void syscall_probe_pump(struct syscall_probe *probe, const struct syscall_sink *sink)
{
    if (!probe->produced)
        return;
    u64 end = __atomic_load_n((const u64 *)probe->produced, __ATOMIC_ACQUIRE);
    for (u64 at = *probe->consumed; at < end;) {
        const u8 *header = probe->produced + page_size() + at % RING_SIZE;
        u32 size = __atomic_load_n((const u32 *)header, __ATOMIC_ACQUIRE);
        if (size & BPF_RINGBUF_BUSY_BIT)
            break;
        pass_on(probe->programs.arch, (const struct ring_event *)(header + BPF_RINGBUF_HDR_SZ),
                size, sink);
        at += BPF_RINGBUF_HDR_SZ + size;
        __atomic_store_n(probe->consumed, at, __ATOMIC_RELEASE);
    }
}

void syscall_probe_read_totals(const struct syscall_probe *probe, syscall_totals *totals)
{
    struct syscall_total total;
    for (const void *key = NULL;
         bpf_map_do(BPF_MAP_GET_NEXT_KEY, probe->programs.totals, key, &total.key);
         key = &total.key)
        if (bpf_map_do(BPF_MAP_LOOKUP_ELEM, probe->programs.totals, &total.key, &total.calls))
            vec_push(totals, total);
}

u64 syscall_probe_count_lost(const struct syscall_probe *probe)
{
    u64 lost = 0;
    bpf_map_do(BPF_MAP_LOOKUP_ELEM, probe->programs.lost, &(u32){0}, &lost);
    return lost;
}
