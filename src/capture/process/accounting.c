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
        table_get(&accounting->tasks, tid)->values[ACCOUNT_SWITCHES] = status.switches;
}

static void read_task(struct accounting *accounting, i32 id, bool is_thread)
{
    struct proc_times times;
    i32_vec tids = {0};
    if (!proc_read_times(id, is_thread, &times))
        return;
    u64 *values = table_get(&accounting->tasks, id)->values;
    values[ACCOUNT_CPU_TIME] = times.user + times.kernel;
    values[ACCOUNT_MINOR_FAULTS] = times.minor_faults;
    values[ACCOUNT_MAJOR_FAULTS] = times.major_faults;
    if (is_thread)
        vec_push(&tids, id);
    else
        proc_list_threads(id, &tids);
    vec_each (tid, &tids)
        read_switches(accounting, *tid);
    vec_deinit(&tids);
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
    bool is_command = target_is_command(supervisor->target);
    accounting->last_update = clock_now();
    if (is_command && supervisor->has_status) {
        take_usage(accounting->totals, supervisor);
        return;
    }
    if (is_command)
        read_task(accounting, supervisor->child, false);
    vec_each (pid, &supervisor->target->pids)
        read_task(accounting, *pid, false);
    vec_each (tid, &supervisor->target->tids)
        read_task(accounting, *tid, true);
    memset(accounting->totals, 0, sizeof(accounting->totals));
    vec_each (task, &accounting->tasks)
        for (size_t i = 0; i < ACCOUNT_COUNT; i++)
            accounting->totals[i] += task->values[i];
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
    table_deinit(&accounting->tasks);
}
