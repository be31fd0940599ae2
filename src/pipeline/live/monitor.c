#include "pipeline/live/monitor.h"

#include <unistd.h>

#include "event/hybrid/parts.h"
#include "event/waiting.h"
#include "profile/decay.h"

#define KEPT_EACH_UPDATE 0.75
#define STEADY_TIME (5 * MILLISECOND)
#define TARGET_CHECK_INTERVAL (100 * MILLISECOND)

static void take_record(void *context, struct record *record)
{
    struct monitor *monitor = context;
    if (monitor->keeps_cmdlines)
        cmdline_watch_add(&monitor->cmdlines, record);
    const struct evlist *events = &monitor->session.request->events;
    if (record->type != PERF_RECORD_SAMPLE || monitor->is_frozen)
        return;
    struct machine *machine = &monitor->session.observer.live.machine;
    const struct thread *thread = machine_thread(machine, record->pid, record->tid);
    bool is_wait = record->event >= monitor->session.observer.setup.event_count;
    struct record shown = *record;
    shown.event = is_wait ? 0 : record->event;
    monitor->counts.all += !is_wait;
    monitor->counts.in_kernel += !is_wait && record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL;
    monitor->counts.exact += !is_wait && (record->misc & PERF_RECORD_MISC_EXACT_IP);
    folder_apply(&monitor->folder, machine, thread, &shown);
    profile_add(&monitor->fresh, thread,
                is_wait ? &monitor->waiting : &events->events.items[record->event], &shown);
}

static void watch_cmdlines(struct monitor *monitor)
{
    struct machine *machine = &monitor->session.observer.live.machine;
    monitor->keeps_cmdlines = true;
    cmdline_watch_init(
        &monitor->cmdlines,
        &(struct cmdline_watch_setup){machine, {machine_add, machine}, SYSTEM_CLOCK, "/proc"});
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

/* The events after the first are those that the source has added to follow the waits. */
static void join_waiting(struct monitor *monitor, struct evlist *events)
{
    monitor->waiting.attr = sampling_of_waits(&events->events.items[0].attr);
    event_rename(&events->events.items[0], xstrdup(WALL_EVENT));
    for (size_t i = 1; i < events->events.count; i++)
        events->events.items[i].is_left_out = true;
}

struct error *monitor_open(struct monitor *monitor, struct record_request *request,
                           struct monitor_setup setup, const struct diag *diag)
{
    struct live_session *session = &monitor->session;
    *monitor =
        (struct monitor){.folder.shows_native = setup.shows_native, .forgets = setup.forgets};
    live_session_init(session, request, &monitor->watched, diag);
    session->supervisor.check_interval = TARGET_CHECK_INTERVAL;
    profile_init(&monitor->fresh, &session->observer.live.machine,
                 (struct profile_setup){.keeps_stacks = request->sampling.stacks,
                                        .keeps_cpus = !setup.merges_threads,
                                        .merges_threads = setup.merges_threads});
    monitor->fresh.time_quantum = setup.time_quantum;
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
    if (request->sampling.with_waits)
        join_waiting(monitor, &request->events);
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
    folder_deinit(&monitor->folder);
}

static void take_waits_so_far(struct monitor *monitor)
{
    if (!monitor->session.is_stopped)
        observer_hand_over_waits(&monitor->session.observer);
}

void monitor_freeze(struct monitor *monitor, bool is_frozen)
{
    take_waits_so_far(monitor); /* so that the frozen part of a long wait is dropped too */
    monitor->is_frozen = is_frozen;
}

void monitor_update(struct monitor *monitor, bool zeroes)
{
    u64 steady_from = monitor->session.request->sampling.with_waits ? STEADY_TIME : UINT64_MAX;
    take_waits_so_far(monitor);
    struct profile old = monitor->shown;
    profile_forget_samples(&monitor->shown);
    if (!zeroes && !monitor->forgets)
        profile_merge(&monitor->shown, &old, KEPT_EACH_UPDATE, steady_from, &monitor->seed);
    if (!zeroes)
        profile_merge(&monitor->shown, &monitor->fresh, 1, steady_from, &monitor->seed);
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
