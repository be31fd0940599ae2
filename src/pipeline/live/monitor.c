#include "pipeline/live/monitor.h"

#include <unistd.h>

#include "event/hybrid/parts.h"
#include "profile/decay.h"

#define KEPT_EACH_UPDATE 0.75
#define TARGET_CHECK_INTERVAL (100 * MILLISECOND)

static void take_record(void *context, struct record *record)
{
    struct monitor *monitor = context;
    if (monitor->keeps_cmdlines)
        cmdline_watch_add(&monitor->cmdlines, record);
    if (record->type == PERF_RECORD_SAMPLE && !monitor->is_frozen)
        profile_add(
            &monitor->fresh,
            machine_thread(&monitor->session.observer.live.machine, record->pid, record->tid),
            &monitor->session.request->events.events.items[record->event], record);
}

static void apply_cmdline(void *machine, struct record *record)
{
    machine_apply(machine, record);
}

static void watch_cmdlines(struct monitor *monitor)
{
    struct machine *machine = &monitor->session.observer.live.machine;
    monitor->keeps_cmdlines = true;
    cmdline_watch_init(
        &monitor->cmdlines,
        &(struct cmdline_watch_setup){machine, {apply_cmdline, machine}, SYSTEM_CLOCK, "/proc"});
    cmdline_watch_schedule(&monitor->cmdlines, &monitor->session.loop);
}

/* Those that start later are followed if one of these starts them. */
static void settle_for_own_processes(struct monitor *monitor, const struct diag *diag)
{
    struct target *target = &monitor->session.request->target;
    if (!target_is_cpu_wide(target) || target->system_wide || target->cpus.count ||
        target->cgroup || permits_whole_cpus())
        return;
    i32_vec all = {0};
    struct proc_status status;
    proc_list_processes(&all);
    vec_each (pid, &all)
        if (*pid != getpid() && proc_read_status(*pid, &status) && status.uid == getuid())
            vec_push(&target->pids, *pid);
    if (!target->pids.count)
        vec_push(&target->pids, getpid());
    vec_deinit(&all);
    target->takes_what_it_can = true;
    AUTO_FREE char *obstacle = permits_obstacle(&monitor->session.permits, PRIVILEGE_WHOLE_CPUS);
    diag_warn(diag, "showing only your own processes, as %s. %s", obstacle,
              permits_remedy(&monitor->session.permits, PRIVILEGE_WHOLE_CPUS));
}

struct error *monitor_open(struct monitor *monitor, struct record_request *request,
                           struct monitor_setup setup, const struct diag *diag)
{
    struct live_session *session = &monitor->session;
    *monitor = (struct monitor){0};
    live_session_init(session, request, &monitor->watched, diag);
    session->supervisor.check_interval = TARGET_CHECK_INTERVAL;
    profile_init(&monitor->fresh, &session->observer.live.machine,
                 (struct profile_setup){.keeps_stacks = request->sampling.stacks,
                                        .keeps_cpus = !setup.merges_threads,
                                        .merges_threads = setup.merges_threads});
    monitor->shown = monitor->fresh;
    TRY(target_check(&request->target));
    TRY(live_session_settle(session));
    monitor->watched = request->target;
    settle_for_own_processes(monitor, diag);
    TRY(live_session_open(session, &(struct record_sink){take_record, monitor}));
    bookkeeper_start(&session->observer.bookkeeper, request, &session->supervisor,
                     &session->observer.live.machine);
    evlist_merge_parts(&request->events);
    if (setup.splits_parts)
        evlist_split_parts(&request->events);
    if (setup.keeps_cmdlines)
        watch_cmdlines(monitor);
    live_session_describe(session);
    return live_session_start(session, NULL, NULL);
}

void monitor_close(struct monitor *monitor)
{
    live_session_deinit(&monitor->session);
    cmdline_watch_deinit(&monitor->cmdlines);
    profile_deinit(&monitor->shown);
    profile_deinit(&monitor->fresh);
    books_deinit(&monitor->books);
}

void monitor_update(struct monitor *monitor, bool zeroes)
{
    struct profile old = monitor->shown;
    profile_forget_samples(&monitor->shown);
    if (!zeroes) {
        profile_merge(&monitor->shown, &old, KEPT_EACH_UPDATE, &monitor->seed);
        profile_merge(&monitor->shown, &monitor->fresh, 1, &monitor->seed);
    }
    profile_deinit(&old);
    old = monitor->fresh;
    old.locations = (struct locations){0};
    profile_forget_samples(&monitor->fresh);
    profile_deinit(&old);
    live_modules_reload_jit(&monitor->session.observer.live.modules);
    struct books books = {0};
    if (bookkeeper_close(&monitor->session.observer.bookkeeper, &books)) {
        books_deinit(&monitor->books);
        monitor->books = books;
    }
}
