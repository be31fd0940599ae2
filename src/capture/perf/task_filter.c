#include "capture/perf/task_filter.h"

void task_filter_init_for_threads(struct task_filter *filter, u32 events, u32 cpu_limit)
{
    *filter = (struct task_filter){.events = events, .cpu_limit = cpu_limit};
}

bool task_filter_add_thread(struct task_filter *filter, i32 tid)
{
    bool is_new = !idmap_get(&filter->attached, (u32)tid);
    idmap_set(&filter->attached, (u32)tid, filter);
    return is_new;
}

void task_filter_init_for_cpus(struct task_filter *filter, const struct target *target)
{
    *filter = (struct task_filter){.target = target};
    target_list_processes(target, &filter->processes);
    vec_each (pid, &target->pids)
        idmap_set(&filter->followed, (u32)*pid, filter);
}

void task_filter_deinit(struct task_filter *filter)
{
    size_t position = 0;
    for (u64 *sources; (sources = idmap_next(&filter->first_sources, &position));)
        free(sources);
    idmap_deinit(&filter->first_sources);
    idmap_deinit(&filter->attached);
    vec_deinit(&filter->doubled);
    idmap_deinit(&filter->followed);
    idmap_deinit(&filter->ended);
    vec_deinit(&filter->processes);
}

static bool is_of_one_thread(const struct record *record)
{
    return record->type == PERF_RECORD_SAMPLE || record_is_switch(record);
}

static struct doubled_thread *find_doubled(const struct task_filter *filter, i32 tid)
{
    vec_each (thread, &filter->doubled)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

/* A thread that was attached to, and whose start was seen, has inherited the events as well. */
static void follow_doubled(struct task_filter *filter, const struct record *record)
{
    struct doubled_thread *known = find_doubled(filter, record->tid);
    if (record->type == PERF_RECORD_EXIT) {
        idmap_remove(&filter->attached, (u32)record->tid);
        if (known)
            *known = filter->doubled.items[--filter->doubled.count];
    } else if (!known && (idmap_get(&filter->attached, (u32)record->tid) ||
                          find_doubled(filter, record->task.parent_tid))) {
        vec_push(&filter->doubled, (struct doubled_thread){record->pid, record->tid});
    }
}

static bool has_doubled_thread(const struct task_filter *filter, i32 pid)
{
    vec_each (thread, &filter->doubled)
        if (thread->pid == pid)
            return true;
    return false;
}

/* Each copy of an event sees all of its thread's work, so the first heard from is the one kept. */
static bool is_repeat(struct task_filter *filter, const struct record *record)
{
    u64 *sources = idmap_get(&filter->first_sources, (u32)record->tid);
    if (record->type == PERF_RECORD_EXIT) {
        idmap_remove(&filter->first_sources, (u32)record->tid);
        free(sources);
    }
    if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK)
        follow_doubled(filter, record);
    /* A walk does not say which copy it is from, so the kernel is kept from learning of these. */
    if (record->type == RECORD_WALK_MISS)
        return has_doubled_thread(filter, record->pid);
    if (!is_of_one_thread(record) || (u32)record->cpu >= filter->cpu_limit ||
        (record->type == PERF_RECORD_SAMPLE && record->sample.kernel_walk))
        return false;
    if (!sources) {
        sources = xzalloc((size_t)filter->events * filter->cpu_limit, sizeof(*sources));
        idmap_set(&filter->first_sources, (u32)record->tid, sources);
    }
    u64 *source = &sources[record->event * filter->cpu_limit + (u32)record->cpu];
    *source = *source ? *source : record->id;
    return *source != record->id;
}

static bool is_of_target(struct task_filter *filter, const struct record *record)
{
    if (record->type == PERF_RECORD_FORK && record->pid == record->tid) {
        if (idmap_get(&filter->followed, (u32)record->task.parent_pid))
            idmap_set(&filter->followed, (u32)record->pid, filter);
        else /* the id may have been one of theirs */
            idmap_remove(&filter->followed, (u32)record->pid);
    }
    bool is_side_band = record_is_mmap(record) || record->type == PERF_RECORD_COMM ||
                        record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
    if (!is_side_band && !is_of_one_thread(record))
        return true;
    bool is_followed = idmap_get(&filter->followed, (u32)record->pid);
    if (!is_side_band)
        return record->tid > 0 && !idmap_get(&filter->ended, (u32)record->tid) &&
               (is_followed || i32_vec_contains(&filter->target->tids, record->tid));
    if (!is_followed && !i32_vec_contains(&filter->processes, record->pid))
        return false;
    if (record->type == PERF_RECORD_EXIT)
        idmap_set(&filter->ended, (u32)record->tid, filter);
    else /* the id is in use again */
        idmap_remove(&filter->ended, (u32)record->tid);
    return true;
}

bool task_filter_keeps(struct task_filter *filter, const struct record *record)
{
    return filter->target ? is_of_target(filter, record)
                          : !filter->events || !is_repeat(filter, record);
}
