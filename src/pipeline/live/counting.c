#include "pipeline/live/counting.h"

#include "base/clock.h"
#include "capture/perf/fitting.h"
#include "capture/perf/negotiate.h"
#include "capture/perf/uprobes.h"
#include "capture/process/supervisor.h"
#include "event/roles.h"
#include "pipeline/counting/count_gate.h"

/* So that a flood of commands cannot hide the end of the run. */
#define MAX_COMMANDS_AT_ONCE 1000

struct counting {
    struct count_request *request;
    const struct count_sink *sink;
    const struct diag *diag;
    struct supervisor supervisor;
    struct counters counters;
    struct count_gate gate;
    struct counts earlier;
    u64 start_time; /* of the first interval; 0 until the delay has passed */
};

static struct error *use_accounting(struct count_request *request, const struct permits *permits,
                                    const struct diag *diag)
{
    AUTO_FREE char *obstacle = permits_obstacle(permits, PRIVILEGE_OWN_PROCESSES);
    if (request->sampler == SAMPLER_AUTO)
        diag_note(diag, "counting from rusage and /proc, as %s. For perf events: %s", obstacle,
                  permits_remedy(permits, PRIVILEGE_OWN_PROCESSES));
    negotiate_accounting(&request->events);
    return NULL;
}

static struct error *negotiate(struct count_request *request, const struct permits *permits,
                               const struct diag *diag)
{
    if (!request->events.events.count)
        return NULL;
    if (!target_is_cpu_wide(&request->target) && !request->split && !request->ignores_children &&
        sampler_avoids_perf(request->sampler))
        return use_accounting(request, permits, diag);
    if (request->sampler == SAMPLER_PTRACE)
        return error_usage("counting whole CPUs, by thread or with -i takes perf events");
    TRY(uprobes_define(&request->events, &request->target, diag));
    return negotiate_counting(&(struct negotiator){permits, diag, event_probe_group,
                                                   target_is_cpu_wide(&request->target)},
                              &request->events);
}

struct error *count_prepare(struct count_request *request, const struct diag *diag)
{
    struct permits permits = permits_read();
    TRY(control_open(&request->control, request->control_spec, diag));
    /* The kernel's counters follow a command with no help from /proc. */
    if (!target_is_command(&request->target) || sampler_avoids_perf(request->sampler))
        TRY(target_check(&request->target));
    TRY(event_choice_apply(&request->choice, &request->events,
                           target_is_cpu_wide(&request->target)));
    TRY(negotiate(request, &permits, diag));
    event_choice_finish(&request->choice, &request->events, diag);
    evlist_group_ratios(&request->events);
    fitting_split_groups(&request->events, &permits, 0, diag);
    return NULL;
}

static u64 timed_delay(const struct count_request *request)
{
    return request->delay == DELAY_UNTIL_ENABLED ? 0 : request->delay;
}

static void announce_delay(const struct counting *counting, bool is_over)
{
    const struct count_request *request = counting->request;
    if (request->announces_delay || request->control_spec || !timed_delay(request))
        control_announce(counting->diag, NULL, is_over);
}

static void pass_on(struct counting *counting, u64 now, bool is_last)
{
    struct counts interval = {0}, total = {0};
    bool is_whole = !counting->gate.has_been_shut;
    count_gate_read(&counting->gate, &total, now);
    counts_copy(&interval, &total);
    counts_subtract(&interval, &counting->earlier);
    counts_copy(&counting->earlier, &total);
    /* The CPU time of a command is known only at its end, and for all of its life. */
    if (is_last && (is_whole || counting->request->wants_all_cpu_time))
        total.has_cpu_time = supervisor_cpu_time(&counting->supervisor, &total.user, &total.kernel);
    if (!is_whole) {
        counts_void_unused(&total);
        counts_void_unused(&interval);
    }
    counting->sink->add(
        counting->sink->context,
        &(struct count_reading){&total, &interval, now - counting->start_time, is_whole, is_last});
    counts_deinit(&interval);
    counts_deinit(&total);
}

static void obey(struct counting *counting, const struct control_command *command)
{
    struct supervisor *supervisor = &counting->supervisor;
    u64 now = supervisor->reason ? supervisor->stop_time : clock_now();
    bool on = command->verb == CONTROL_ENABLE;
    if (on || command->verb == CONTROL_DISABLE) {
        if (count_gate_set(&counting->gate, command->argument, on, now))
            control_announce(counting->diag, command->argument, on);
        else
            control_warn_of_unknown_event(counting->diag, command->argument);
    } else if (command->verb == CONTROL_EVLIST) {
        vec_each (event, &counting->request->events.events)
            diag_emit(counting->diag, DIAG_LOG, "%s", event->name);
    } else if (command->verb == CONTROL_STOP) {
        count_gate_set(&counting->gate, NULL, false, now);
        supervisor_cut_short(supervisor);
    }
}

static void take_commands(struct counting *counting)
{
    struct control_channel *channel = &counting->request->control;
    struct control_command command;
    for (int i = 0; i < MAX_COMMANDS_AT_ONCE && control_next(channel, &command); i++) {
        obey(counting, &command);
        control_ack(channel);
    }
}

static void count_until_stopped(struct counting *counting)
{
    const struct count_request *request = counting->request;
    struct supervisor *supervisor = &counting->supervisor;
    u64 next = supervisor->start_time + timed_delay(request);
    while (!supervisor->reason) {
        supervisor_wait_for_either(supervisor, counters_fd(&counting->counters),
                                   control_fd(&request->control), next);
        counters_pump(&counting->counters);
        take_commands(counting);
        u64 now = clock_now();
        if (now < next || supervisor->reason)
            continue;
        if (!counting->start_time) {
            counting->start_time = now;
            count_gate_set(&counting->gate, NULL, true, now);
            announce_delay(counting, true);
        } else if (now - counting->start_time >= request->interval && request->interval) {
            pass_on(counting, now, false);
        }
        /* Intervals keep to their grid, however long one takes to print. */
        next = request->interval
                   ? now + request->interval - (now - counting->start_time) % request->interval
                   : UINT64_MAX;
    }
}

static u64 time_limit(const struct count_request *request)
{
    u64 limit = request->duration;
    if (request->interval_limit && request->interval_limit < UINT64_MAX / 2 / request->interval)
        limit = MIN(limit ? limit : UINT64_MAX, request->interval * request->interval_limit);
    return limit ? timed_delay(request) + limit : 0;
}

static void warn_if_never_on(const struct counting *counting)
{
    const struct count_request *request = counting->request;
    if (request->delay && !counting->gate.open_time && !counting->gate.is_open)
        diag_warn(counting->diag, "the run ended before %s, so nothing was counted",
                  timed_delay(request)    ? "the delay had passed"
                  : request->control_spec ? "any 'enable' came through --control"
                                          : "the events were enabled, which takes --control");
}

static struct error *run(struct counting *counting)
{
    const struct count_request *request = counting->request;
    struct supervisor *supervisor = &counting->supervisor;
    struct permits permits = permits_read();
    TRY(supervisor_fork(supervisor, request->keeps_stdout));
    TRY(counters_open(&counting->counters, &request->events,
                      &(struct counters_setup){supervisor, &permits, counting->diag, request->split,
                                               request->delay != 0, request->ignores_children,
                                               &request->cgroups}));
    if (request->delay)
        announce_delay(counting, false);
    else
        counters_enable(&counting->counters);
    TRY(supervisor_start(supervisor, time_limit(request)));
    count_gate_init(&counting->gate, &counting->counters, !request->delay, supervisor->start_time);
    counting->start_time = timed_delay(request) ? 0 : supervisor->start_time;
    count_until_stopped(counting);
    counters_disable(&counting->counters);
    supervisor_end_command(supervisor);
    warn_if_never_on(counting);
    if (!counting->start_time)
        counting->start_time = supervisor->stop_time;
    pass_on(counting, supervisor->stop_time, true);
    return NULL;
}

struct error *count_run(struct count_request *request, const struct diag *diag,
                        const struct count_sink *sink, struct count_result *result)
{
    struct counting counting = {.request = request, .sink = sink, .diag = diag};
    supervisor_init(&counting.supervisor, &request->target, diag);
    struct error *error = run(&counting);
    count_gate_deinit(&counting.gate);
    counters_close(&counting.counters);
    counts_deinit(&counting.earlier);
    supervisor_deinit(&counting.supervisor);
    setrlimit(RLIMIT_NOFILE, &counting.supervisor.original_file_limit); /* for the next run */
    *result = (struct count_result){supervisor_exit_code(&counting.supervisor),
                                    counting.supervisor.was_interrupted};
    return error;
}

void count_request_deinit(struct count_request *request)
{
    control_close(&request->control);
    target_deinit(&request->target);
    string_vec_deinit(&request->cgroups);
    vec_deinit(&request->choice.metrics);
    evlist_deinit(&request->events);
}
