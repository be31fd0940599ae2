/*
 * The programs of `trace`. A thread is followed if it is in `tasks`, which it joins by matching a
 * seed or by being started by one that is there. Totals are kept in the kernel, so that they are
 * exact at any rate.
 *
 * A task's address is only its name, and the saved registers are words whose places ferv gives.
 * So nothing here depends on the layout of a kernel's structures, and no BTF is needed.
 */
#include "base.h"

#include "capture/bpf/syscall_layout.h"

#define MOST_TASKS 32768
#define MOST_TOTALS 131072

struct task_entry {
    u64 start;
    u64 call; /* the number plus one, or 0 outside a call */
    u64 paths[SYSCALL_PATHS];
    u32 tid, pid;
};

LICENCE;
SETTINGS(struct syscall_settings);

MAP(tasks, HASH, u64, struct task_entry, MOST_TASKS, 0);
MAP(seeds, HASH, u32, u32, 1, 0); /* ferv sets its size */
MAP(cpus, HASH, u32, u32, 1, 0);  /* the same */
MAP(cgroup, CGROUP_ARRAY, u32, u32, 1, 0);
MAP(calls, ARRAY, u32, struct call_entry, SYSCALL_LIMIT, 0);
MAP(lost, ARRAY, u32, u64, 1, 0);
MAP(totals, HASH, struct syscall_total_key, struct syscall_total, MOST_TOTALS, 0);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, SYSCALL_RING_SIZE);
} ring SEC(".maps");

static ALWAYS_INLINE void count_lost(void)
{
    u64 *count = bpf_map_lookup_elem(&lost, &(u32){0});
    if (count)
        __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE u64 saved_word(const u64 *saved, u32 index)
{
    u64 word;
    bpf_probe_read_kernel(&word, sizeof(word), saved + index); /* which clears it on failure */
    return word;
}

/* As ferv's pid namespace has them. For a thread outside it, gives false and the kernel's own. */
static ALWAYS_INLINE bool read_ids(u32 *tid, u32 *pid)
{
    struct bpf_pidns_info inner = {0};
    u64 ids = bpf_get_current_pid_tgid();
    *tid = (u32)ids;
    *pid = ids >> 32;
    if (!settings.namespace_inode)
        return true;
    if (bpf_get_ns_current_pid_tgid(settings.namespace_device, settings.namespace_inode, &inner,
                                    sizeof(inner)))
        return false;
    *tid = inner.pid;
    *pid = inner.tgid;
    return true;
}

static ALWAYS_INLINE bool should_follow(u64 number)
{
    u32 tid, pid;
    if (!read_ids(&tid, &pid))
        return false;
    if (settings.own_pid)
        return pid != settings.own_pid;
    const u32 *first_call = bpf_map_lookup_elem(&seeds, &pid);
    if (!first_call)
        first_call = bpf_map_lookup_elem(&seeds, &(u32){SEED_OF_THREAD | tid});
    return first_call && (!*first_call || *first_call == number + 1);
}

static ALWAYS_INLINE bool add_task(u64 task)
{
    return bpf_map_update_elem(&tasks, &task, &(struct task_entry){0}, BPF_NOEXIST) == 0;
}

static ALWAYS_INLINE struct task_entry *find_or_admit(u64 task, u64 number)
{
    struct task_entry *entry = bpf_map_lookup_elem(&tasks, &task);
    if (entry || !should_follow(number))
        return entry;
    add_task(task);
    entry = bpf_map_lookup_elem(&tasks, &task);
    if (!entry)
        count_lost();
    return entry;
}

static ALWAYS_INLINE u32 number_in_table(const u64 *saved, u64 number)
{
    if ((saved_word(saved, settings.mode) & MODE_BIT) == settings.mode_of_32_bit_code)
        return SYSCALL_OF_32_BIT_CODE;
    return number < SYSCALL_LIMIT ? (u32)number : SYSCALL_OF_32_BIT_CODE - 1;
}

struct report {
    enum syscall_step step;
    u64 task;
    u32 number;
    const u64 *saved; /* only on entering */
    i64 result;
};

/* The verifier must know the size, so `with_paths` is a constant. */
static ALWAYS_INLINE void send_sized(const struct task_entry *entry, const struct report *report,
                                     bool with_paths)
{
    struct ring_event *event = bpf_ringbuf_reserve(
        &ring, with_paths ? sizeof(*event) : offsetof(struct ring_event, path_sizes), 0);
    if (!event) {
        count_lost();
        return;
    }
    event->step = report->step;
    event->time = bpf_ktime_get_ns();
    event->task = report->task;
    event->tid = entry->tid;
    event->pid = entry->pid;
    event->number = report->number;
    event->cpu = bpf_get_smp_processor_id();
    event->result = report->result;
    bpf_get_current_comm(event->comm, COMM_SIZE);
    if (report->step == SYSCALL_ENTERED)
        bpf_probe_read_kernel(event->saved, sizeof(event->saved), report->saved);
    for (int i = 0; with_paths && i < SYSCALL_PATHS; i++)
        event->path_sizes[i] = bpf_probe_read_user_str(event->paths[i], SYSCALL_PATH_SIZE,
                                                       (const void *)entry->paths[i]);
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* Paths are read both ways: going in, their page may not be in memory yet. */
static ALWAYS_INLINE void send(const struct task_entry *entry, const struct report *report)
{
    if (entry->paths[0])
        send_sized(entry, report, true);
    else
        send_sized(entry, report, false);
}

static ALWAYS_INLINE struct syscall_total *add_total(struct syscall_total_key key, u64 time)
{
    struct syscall_total first = {.key = key, .shortest = time};
    bpf_get_current_comm(first.comm, COMM_SIZE);
    bpf_map_update_elem(&totals, &key, &first, BPF_NOEXIST);
    return bpf_map_lookup_elem(&totals, &key);
}

/* Only its own thread writes to a total. */
static ALWAYS_INLINE void count_call(const struct task_entry *entry, u32 number, u64 result)
{
    u64 time = bpf_ktime_get_ns() - entry->start;
    struct syscall_total_key key = {(i32)entry->tid, number};
    struct syscall_total *total = bpf_map_lookup_elem(&totals, &key);
    if (!total && !(total = add_total(key, time))) {
        count_lost();
        return;
    }
    total->calls++;
    total->errors += result >= (u64)-LAST_ERRNO;
    total->total += time;
    total->shortest = MIN(total->shortest, time);
    total->longest = MAX(total->longest, time);
    total->squares += (time >> SQUARE_SHIFT) * (time >> SQUARE_SHIFT);
}

static ALWAYS_INLINE bool is_in_place(const struct call_entry *call)
{
    if (settings.has_cgroup && bpf_current_task_under_cgroup(&cgroup, 0) != 1)
        return false;
    return !settings.has_cpus || call->is_wanted_elsewhere ||
           bpf_map_lookup_elem(&cpus, &(u32){bpf_get_smp_processor_id()});
}

/* Its arguments are the saved registers and the call's number. */
SEC("raw_tp/sys_enter")
int ferv_sys_enter(struct bpf_raw_tracepoint_args *context)
{
    const u64 *saved = (const u64 *)context->args[0];
    u64 task = bpf_get_current_task();
    struct task_entry *entry = find_or_admit(task, context->args[1]);
    if (!entry)
        return 0;
    read_ids(&entry->tid, &entry->pid);
    u32 number = number_in_table(saved, context->args[1]);
    const struct call_entry *call = bpf_map_lookup_elem(&calls, &number);
    if (!call || !call->is_wanted || !is_in_place(call))
        return 0;
    entry->call = number + 1;
    if (settings.only_totals) {
        entry->start = bpf_ktime_get_ns();
        return 0;
    }
    for (int i = 0; i < SYSCALL_PATHS; i++)
        entry->paths[i] = call->paths[i] ? saved_word(saved, call->paths[i] - 1) : 0;
    send(entry, &(struct report){SYSCALL_ENTERED, task, number, saved, 0});
    return 0;
}

/* Its arguments are the saved registers and the result. */
SEC("raw_tp/sys_exit")
int ferv_sys_exit(struct bpf_raw_tracepoint_args *context)
{
    u64 task = bpf_get_current_task(), result = context->args[1];
    struct task_entry *entry = bpf_map_lookup_elem(&tasks, &task);
    if (!entry || !entry->call)
        return 0;
    u32 number = (u32)entry->call - 1;
    entry->call = 0;
    if (settings.only_totals)
        count_call(entry, number, result);
    else
        send(entry, &(struct report){SYSCALL_RETURNED, task, number, NULL, (i64)result});
    return 0;
}

/* Its arguments are the parent and the child. */
SEC("raw_tp/sched_process_fork")
int ferv_task_fork(struct bpf_raw_tracepoint_args *context)
{
    u64 parent = bpf_get_current_task(), child = context->args[1];
    const struct task_entry *entry = bpf_map_lookup_elem(&tasks, &parent);
    if (!entry)
        return 0;
    if (!add_task(child))
        count_lost();
    else if (!settings.only_totals)
        send_sized(entry, &(struct report){.step = SYSCALL_FORKED, .task = child}, false);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int ferv_task_exit(struct bpf_raw_tracepoint_args *context)
{
    bpf_map_delete_elem(&tasks, &(u64){context->args[0]});
    return 0;
}
