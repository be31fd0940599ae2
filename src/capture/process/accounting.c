#include "capture/process/accounting.h"

#include "base/clock.h"

/* A bit for each account that adds up to the event. */
static u64 accounts_of(const struct event *event)
{
    static const u64 accounts[] = {[PERF_COUNT_SW_CPU_CLOCK] = BIT(ACCOUNT_CPU_TIME),
                                   [PERF_COUNT_SW_TASK_CLOCK] = BIT(ACCOUNT_CPU_TIME),
                                   [PERF_COUNT_SW_PAGE_FAULTS] =
                                       BIT(ACCOUNT_MINOR_FAULTS) | BIT(ACCOUNT_MAJOR_FAULTS),
                                   [PERF_COUNT_SW_CONTEXT_SWITCHES] = BIT(ACCOUNT_SWITCHES),
                                   [PERF_COUNT_SW_PAGE_FAULTS_MIN] = BIT(ACCOUNT_MINOR_FAULTS),
                                   [PERF_COUNT_SW_PAGE_FAULTS_MAJ] = BIT(ACCOUNT_MAJOR_FAULTS)};
    const struct perf_event_attr *attr = &event->attr;
    return attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(accounts) &&
                   !attr->exclude_user && !attr->exclude_kernel
               ? accounts[attr->config]
               : 0;
}

bool accounting_knows(const struct event *event)
{
    return accounts_of(event) != 0;
}

static void read_switches(struct accounting *accounting, i32 tid)
{
    struct proc_status status;
    if (proc_read_status(tid, &status))
        table_get(&accounting->threads, tid)->switches = status.switches;
}

static void read_switches_of_process(struct accounting *accounting, i32 pid)
{
    i32_vec tids = {0};
    proc_list_threads(pid, &tids);
    vec_each (tid, &tids)
        read_switches(accounting, *tid);
    vec_deinit(&tids);
}

static void set_totals(struct accounting *accounting, struct proc_usage usage)
{
    u64 *totals = accounting->totals;
    totals[ACCOUNT_CPU_TIME] = usage.of[FIGURE_USER_TIME] + usage.of[FIGURE_KERNEL_TIME];
    totals[ACCOUNT_MINOR_FAULTS] = usage.of[FIGURE_MINOR_FAULTS];
    totals[ACCOUNT_MAJOR_FAULTS] = usage.of[FIGURE_MAJOR_FAULTS];
    totals[ACCOUNT_SWITCHES] = 0;
    vec_each (thread, &accounting->threads)
        totals[ACCOUNT_SWITCHES] += thread->switches;
}

static void read_command(struct accounting *accounting, i32 pid)
{
    struct proc_times times;
    if (!proc_read_times(pid, false, &times))
        return;
    read_switches_of_process(accounting, pid);
    set_totals(accounting, times.usage);
}

static void read_attached(struct accounting *accounting)
{
    struct task_watch *watch = &accounting->watch;
    if (watch->tasks.count)
        task_watch_look(watch);
    else
        task_watch_init(watch, accounting->supervisor->target);
    task_watch_add_newcomers(watch);
    vec_each (task, &watch->tasks) {
        if (task->is_gone)
            continue;
        if (task->key < 0)
            read_switches(accounting, -task->key);
        else
            read_switches_of_process(accounting, task->key);
    }
    set_totals(accounting, task_watch_usage(watch));
}

static void take_usage(u64 *totals, const struct supervisor *supervisor)
{
    const struct rusage *usage = &supervisor->usage;
    u64 user, kernel;
    supervisor_cpu_time(supervisor, &user, &kernel);
    const u64 final[] = {user + kernel, (u64)usage->ru_minflt, (u64)usage->ru_majflt,
                         (u64)(usage->ru_nvcsw + usage->ru_nivcsw)};
    for (size_t i = 0; i < ACCOUNT_COUNT; i++)
        totals[i] = MAX(totals[i], final[i]);
}

void accounting_update(struct accounting *accounting)
{
    const struct supervisor *supervisor = accounting->supervisor;
    accounting->last_update = clock_now();
    if (!target_is_command(supervisor->target))
        read_attached(accounting);
    else if (supervisor->has_status)
        take_usage(accounting->totals, supervisor);
    else
        read_command(accounting, supervisor->child);
}

void accounting_start(struct accounting *accounting)
{
    accounting_update(accounting);
    memcpy(accounting->at_start, accounting->totals, sizeof(accounting->totals));
}

u64 accounting_value(const struct accounting *accounting, const struct event *event)
{
    u64 value = 0;
    for (size_t i = 0; i < ACCOUNT_COUNT; i++)
        if (accounts_of(event) & BIT(i))
            value += accounting->totals[i] - MIN(accounting->totals[i], accounting->at_start[i]);
    return value;
}

void accounting_init(struct accounting *accounting, const struct supervisor *supervisor)
{
    *accounting = (struct accounting){.supervisor = supervisor};
}

void accounting_deinit(struct accounting *accounting)
{
    task_watch_deinit(&accounting->watch);
    table_deinit(&accounting->threads);
}
