#include "pipeline/record/quota_keeper.h"

#define QUOTA_INTERVAL (50 * MILLISECOND)
#define PROCESSES_OF_QUOTA_TURN 8

/* Any of the target's processes may move to another cgroup, so they are asked in turns. */
static void watch_quotas(void *context, UNUSED u64 now)
{
    struct quota_keeper *keeper = context;
    const struct live_session *session = keeper->session;
    const struct machine *machine = &session->observer.live.machine;
    const struct process *process = NULL;
    if (target_is_command(&session->request->target))
        quota_watch_follow(&keeper->watch, session->supervisor.child);
    for (size_t asked = 0; asked < PROCESSES_OF_QUOTA_TURN &&
                           (process = idmap_next(&machine->processes, &keeper->position));) {
        const struct thread *leader = idmap_get(&machine->threads, (u32)process->pid);
        if (leader && leader->is_named && (!leader->exit_time || process->threads > 1)) {
            quota_watch_follow(&keeper->watch, process->pid);
            asked++;
        }
    }
    quota_watch_read(&keeper->watch);
    if (!process) {
        keeper->position = 0;
        quota_watch_end_round(&keeper->watch);
    }
}

static bool is_wanted(void *context)
{
    return ((const struct quota_keeper *)context)->is_on;
}

void quota_keeper_start(struct quota_keeper *keeper, struct live_session *session)
{
    const struct record_request *request = session->request;
    if (!request->sampling.with_waits || target_is_cpu_wide(&request->target))
        return;
    *keeper =
        (struct quota_keeper){.session = session, .is_on = request->delay != DELAY_UNTIL_ENABLED};
    if (keeper->is_on)
        quota_watch_init(&keeper->watch, "/proc");
    if (!request->delay)
        watch_quotas(keeper, 0);
    run_loop_add(&session->loop, (struct chore){.run = watch_quotas,
                                                .is_wanted = is_wanted,
                                                .context = keeper,
                                                .due = session->supervisor.start_time +
                                                       (keeper->is_on ? request->delay : 0),
                                                .interval = QUOTA_INTERVAL});
}

void quota_keeper_deinit(struct quota_keeper *keeper)
{
    quota_watch_deinit(&keeper->watch);
    keeper->watch = (struct quota_watch){0};
}

static void end_watch(struct quota_keeper *keeper)
{
    struct cpu_quota *sum = &keeper->sum;
    quota_watch_read(&keeper->watch);
    struct cpu_quota part = quota_watch_result(&keeper->watch);
    sum->limit = part.limit ? part.limit : sum->limit;
    sum->throttling.time += part.throttling.time;
    sum->throttling.periods += part.throttling.periods;
    sum->throttling.throttled_periods += part.throttling.throttled_periods;
    quota_keeper_deinit(keeper);
}

void quota_keeper_turn(struct quota_keeper *keeper, bool is_on)
{
    end_watch(keeper);
    keeper->is_on = is_on && keeper->session;
    if (keeper->is_on) {
        quota_watch_init(&keeper->watch, "/proc");
        watch_quotas(keeper, 0);
    }
}

struct cpu_quota quota_keeper_take(struct quota_keeper *keeper)
{
    quota_keeper_turn(keeper, keeper->is_on);
    struct cpu_quota sum = keeper->sum;
    keeper->sum = (struct cpu_quota){0};
    return sum;
}
