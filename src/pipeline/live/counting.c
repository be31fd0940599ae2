#include "pipeline/live/counting.h"

#include "base/clock.h"
#include "capture/perf/default_counts.h"
#include "capture/perf/fitting.h"
#include "capture/perf/negotiate.h"
#include "capture/perf/uprobes.h"
#include "capture/process/supervisor.h"
#include "event/roles.h"

struct counting {
    const struct count_request *request;
    const struct count_sink *sink;
    struct supervisor supervisor;
    struct counters counters;
    struct counts earlier;
    u64 start_time; /* 0 until counting has started */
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

struct error *count_prepare(struct count_request *request, const struct diag *diag)
{
    struct permits permits = permits_read();
    /* The kernel's counters follow a command with no help from /proc. */
    if (!target_is_command(&request->target) || sampler_avoids_perf(request->sampler))
        TRY(target_check(&request->target));
    if (!request->events.events.count)
        TRY(default_counts_add(&request->events, target_is_cpu_wide(&request->target)));
    TRY(detailed_counts_add(&request->events, request->detail));
    if (!target_is_cpu_wide(&request->target) && !request->split && !request->ignores_children &&
        sampler_avoids_perf(request->sampler))
        return use_accounting(request, &permits, diag);
    if (request->sampler == SAMPLER_PTRACE)
        return error_usage("counting whole CPUs, by thread or with -i takes perf events");
    TRY(uprobes_define(&request->events, &request->target, diag));
    TRY(top_down_add_leaders(&request->events));
    TRY(negotiate_counting(&(struct negotiator){&permits, diag, event_probe_group,
                                                target_is_cpu_wide(&request->target)},
                           &request->events));
    evlist_group_ratios(&request->events);
    fitting_split_groups(&request->events, &permits, 0, diag);
    return NULL;
}

static void pass_on(struct counting *counting, u64 now, bool is_last)
{
    struct counts counts = {0}, total = {0};
    counters_read(&counting->counters, &total);
    total.wall = now - counting->start_time;
    /* The CPU time of a command is known only at its end, and for all of its life. */
    if (is_last && !counting->request->delay && !counting->request->interval)
        total.has_cpu_time = supervisor_cpu_time(&counting->supervisor, &total.user, &total.kernel);
    counts_copy(&counts, &total);
    counts_subtract(&counts, &counting->earlier);
    counting->sink->add(counting->sink->context, &counts, total.wall);
    counts_deinit(&counts);
    counts_deinit(&counting->earlier);
    counting->earlier = total;
}

static void count_until_stopped(struct counting *counting)
{
    const struct count_request *request = counting->request;
    struct supervisor *supervisor = &counting->supervisor;
    u64 next = supervisor->start_time + request->delay;
    while (!supervisor->reason) {
        supervisor_wait(supervisor, counters_fd(&counting->counters), next);
        counters_pump(&counting->counters);
        u64 now = clock_now();
        if (now < next || supervisor->reason)
            continue;
        if (!counting->start_time) {
            counting->start_time = now;
            counters_enable(&counting->counters);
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
    return limit ? request->delay + limit : 0;
}

static struct error *run(struct counting *counting, const struct diag *diag)
{
    const struct count_request *request = counting->request;
    struct supervisor *supervisor = &counting->supervisor;
    struct permits permits = permits_read();
    TRY(supervisor_fork(supervisor, false));
    TRY(counters_open(&counting->counters, &request->events,
                      &(struct counters_setup){supervisor, &permits, diag, request->split,
                                               request->delay != 0, request->ignores_children}));
    if (!request->delay)
        counters_enable(&counting->counters);
    TRY(supervisor_start(supervisor, time_limit(request)));
    counting->start_time = request->delay ? 0 : supervisor->start_time;
    count_until_stopped(counting);
    counters_disable(&counting->counters);
    supervisor_end_command(supervisor);
    if (!counting->start_time) {
        diag_warn(diag, "the run ended before the delay had passed, so nothing was counted");
        counting->start_time = supervisor->stop_time;
        vec_each (count, &counting->counters.blank.values)
            count->state = count->state == COUNT_READ ? COUNT_FAILED : count->state;
    }
    pass_on(counting, supervisor->stop_time, true);
    return NULL;
}

struct error *count_run(const struct count_request *request, const struct diag *diag,
                        const struct count_sink *sink, struct count_result *result)
{
    struct counting counting = {.request = request, .sink = sink};
    supervisor_init(&counting.supervisor, &request->target, diag);
    struct error *error = run(&counting, diag);
    counters_close(&counting.counters);
    counts_deinit(&counting.earlier);
    supervisor_deinit(&counting.supervisor);
    *result = (struct count_result){supervisor_exit_code(&counting.supervisor),
                                    counting.supervisor.was_interrupted};
    return error;
}

void count_request_deinit(struct count_request *request)
{
    target_deinit(&request->target);
    evlist_deinit(&request->events);
}
