/*
 * When a process waits for a child, the kernel adds the child's whole life to the parent's figures.
 * If both are watched, the child would count twice, and with the time before the watch began. So
 * what was last seen of a child that has gone is taken off its parent again. A parent that ignores
 * SIGCHLD is given nothing, and so no more is taken off than it has gained.
 */
#include "capture/process/task_watch.h"

#include <unistd.h>

static bool read_task(i32 key, struct proc_times *times)
{
    return proc_read_times(abs(key), key < 0, times);
}

static void add_task(struct task_watch *watch, i32 key, bool is_named)
{
    struct watched_task *task = table_get(&watch->tasks, key);
    task->is_named = is_named;
    task->is_gone = !read_task(key, &task->first);
    task->last = task->first;
}

void task_watch_init(struct task_watch *watch, const struct target *target)
{
    i32_vec all = {0};
    *watch = (struct task_watch){0};
    if (target->pids.count)
        proc_list_processes(&all);
    vec_each (pid, &all)
        (void)table_get(&watch->elders, *pid);
    vec_deinit(&all);
    for (size_t i = 0; i < target->pids.count; i++)
        add_task(watch, target->pids.items[i], i < target_count_roots(target));
    vec_each (tid, &target->tids)
        add_task(watch, -*tid, true);
}

void task_watch_deinit(struct task_watch *watch)
{
    table_deinit(&watch->tasks);
    table_deinit(&watch->elders);
}

bool task_watch_look(struct task_watch *watch)
{
    bool goes_on = false;
    vec_each (task, &watch->tasks) {
        struct proc_times now;
        /* One that is being released has lost its parent and its figures. */
        task->is_gone = task->is_gone || !read_task(task->key, &now) ||
                        now.start != task->first.start || (now.has_ended && !now.parent);
        if (task->is_gone)
            continue;
        task->last = now;
        goes_on |= task->is_named && !now.has_ended;
    }
    return goes_on;
}

static bool adopt(struct task_watch *watch, const struct proc_entry *process)
{
    const struct watched_task *parent = table_find(&watch->tasks, process->times.parent);
    if (!parent || parent->is_gone || parent->key == getpid() ||
        table_find(&watch->tasks, process->pid))
        return false;
    struct watched_task *task = table_get(&watch->tasks, process->pid);
    task->first.start = process->times.start;
    task->last = process->times;
    return true;
}

void task_watch_add_newcomers(struct task_watch *watch)
{
    i32_vec all = {0};
    proc_entry_list newcomers = {0};
    if (watch->elders.count)
        proc_list_processes(&all);
    vec_each (pid, &all) {
        struct proc_entry process = {.pid = *pid};
        if (!table_find(&watch->elders, *pid) && proc_read_times(*pid, false, &process.times))
            vec_push(&newcomers, process);
    }
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        vec_each (process, &newcomers)
            has_grown |= adopt(watch, process);
    }
    vec_deinit(&newcomers);
    vec_deinit(&all);
}

static u64 growth(u64 first, u64 last)
{
    return last - MIN(first, last);
}

/* `gains` has, for each task, how much of its children's share is not yet accounted for. */
static u64 take_from_ancestors(const struct task_watch *watch, const struct watched_task *task,
                               u64 amount, u64 *gains)
{
    u64 left = amount;
    /* A parent that has gone too may have handed it up since the last look. */
    for (size_t steps = watch->tasks.count; steps && left && task->is_gone; steps--) {
        task = table_find(&watch->tasks, task->last.parent);
        if (!task)
            break;
        u64 *gain = &gains[table_id(&watch->tasks, task)], taken = MIN(left, *gain);
        *gain -= taken;
        left -= taken;
    }
    return amount - left;
}

static u64 sum_figure(const struct task_watch *watch, enum proc_figure figure)
{
    AUTO_FREE u64 *gains = xzalloc(watch->tasks.count + 1, sizeof(*gains));
    u64 sum = 0, twice = 0;
    vec_each (task, &watch->tasks) {
        sum += growth(task->first.usage.of[figure], task->last.usage.of[figure]);
        gains[table_id(&watch->tasks, task)] =
            growth(task->first.of_children.of[figure], task->last.of_children.of[figure]);
    }
    vec_each (task, &watch->tasks)
        if (task->key > 0)
            twice += take_from_ancestors(watch, task, task->last.usage.of[figure], gains);
    return sum - twice;
}

struct proc_usage task_watch_usage(const struct task_watch *watch)
{
    struct proc_usage usage;
    for (enum proc_figure figure = 0; figure < FIGURE_COUNT; figure++)
        usage.of[figure] = sum_figure(watch, figure);
    return usage;
}
