#include "pipeline/live/request.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/perf/fitting.h"
#include "capture/perf/negotiate.h"
#include "capture/perf/ring_source.h"
#include "capture/perf/uprobes.h"
#include "capture/ptrace/ptrace_source.h"
#include "event/parse.h"
#include "event/roles.h"
#include "formats/output_file.h"

/* A precise address is from an earlier moment than the registers and the stack that go with it. */
static const char *default_event(const struct sampling *sampling)
{
    return sampling->stacks ? "cycles" : "cycles:P";
}

static void warn_of_unsampled_cpus(const struct record_request *request, const struct diag *diag)
{
    i32_vec online = {0};
    size_t unsampled = 0;
    cpus_list_online(&online);
    const i32_vec *cpus = request->target.cpus.count ? &request->target.cpus : &online;
    vec_each (cpu, cpus) {
        bool is_sampled = false;
        vec_each (event, &request->events.events)
            is_sampled |= event_runs_on(event, *cpu);
        unsampled += !is_sampled;
    }
    if (unsampled)
        diag_warn(diag,
                  "%s is for one kind of core, so nothing is sampled on %zu of %zu CPUs. Keep the "
                  "program off them with taskset.",
                  request->events.events.items[0].name, unsampled, cpus->count);
    vec_deinit(&online);
}

static struct error *check_rate(const struct record_request *request, u64 most, const char *remedy)
{
    u64 asked = request->sampling.frequency;
    if (!request->has_strict_rate || asked <= most || asked == FREQUENCY_MAX)
        return NULL;
    return error_remedy(
        error_new("cannot sample at %" PRIu64 " Hz: the most is %" PRIu64, asked, most),
        "%s, or leave out --strict-freq.", remedy);
}

static struct error *check_limits(const struct record_request *request,
                                  const struct permits *permits)
{
    i64 deepest = file_read_number("/proc/sys/kernel/perf_event_max_stack", UINT16_MAX);
    if (request->sampling.stacks == STACKS_FRAME_POINTER && request->sampling.most_frames > deepest)
        return error_remedy(
            error_new("cannot follow %u frames, as kernel.perf_event_max_stack is %" PRId64,
                      request->sampling.most_frames, deepest),
            "Raise that with sysctl, or use -g, for which ferv walks the stacks itself.");
    return check_rate(request, permits->max_sample_rate,
                      "Lower -F, raise kernel.perf_event_max_sample_rate");
}

static void join_in_one_group(struct evlist *events)
{
    events->groups++;
    vec_each (event, &events->events)
        event->group = events->groups;
}

static struct error *use_perf_events(struct record_request *request, const struct arch *arch,
                                     const struct permits *permits, const struct diag *diag)
{
    struct evlist *events = &request->events;
    TRY(check_limits(request, permits));
    if (request->is_one_group)
        join_in_one_group(events);
    TRY(uprobes_define(events, &request->target, diag));
    vec_each (event, &events->events)
        sampling_configure(&request->sampling, arch ? arch->sample_mask : 0, event);
    TRY(negotiate_sampling(&(struct negotiator){permits, diag, event_probe_group,
                                                target_is_cpu_wide(&request->target)},
                           events));
    warn_of_unsampled_cpus(request, diag);
    fitting_split_groups(events, permits, 0, diag);
    sampling_configure_groups(events);
    if (request->with_counts)
        fitting_pin_samplers(events);
    request->source = ring_source_create();
    return NULL;
}

/* What ptrace cannot do of the request, or NULL. */
static const char *beyond_ptrace(const struct record_request *request, const struct arch *arch)
{
    const struct sampling *sampling = &request->sampling;
    if (!arch)
        return "this processor";
    if (target_is_cpu_wide(&request->target))
        return "the whole system";
    if (sampling->with_probes)
        return "timed calls";
    if (sampling->branch_filter || sampling->stacks == STACKS_LBR || sampling->with_switches ||
        sampling->with_addresses || sampling->with_weights)
        return "branches, switches or addresses";
    if (sampling->ignores_children || sampling->with_thread_counts)
        return "with -i, --per-thread or -s";
    if (sampling->kernel_only || sampling->kernel_frames_only)
        return "the kernel";
    if (sampling->more_fields || sampling->interrupt_registers || sampling->user_registers ||
        sampling->takes_no_samples || sampling->with_namespaces || sampling->most_frames)
        return "with options that only the kernel's samples have";
    vec_each (event, &request->events.events)
        if (!event_counts_time(&event->attr) && !event_is_dummy(&event->attr) &&
            event_role(event) != ROLE_CYCLES)
            return event->name;
    return NULL;
}

static struct error *use_ptrace(struct record_request *request, const struct permits *permits,
                                const struct diag *diag)
{
    struct sampling *sampling = &request->sampling;
    TRY(check_rate(request, PTRACE_MOST_FREQUENCY, "Lower -F for the ptrace sampler"));
    u64 asked = sampling->period ? MAX(SECOND / sampling->period, 1) : sampling->frequency;
    u64 usual = sampling->usual_frequency ? MIN(sampling->usual_frequency, PTRACE_FREQUENCY)
                                          : PTRACE_FREQUENCY;
    sampling->frequency = asked ? MIN(asked, PTRACE_MOST_FREQUENCY) : usual;
    sampling->period = 0;
    AUTO_FREE char *obstacle = permits_obstacle(permits, PRIVILEGE_OWN_PROCESSES);
    if (request->sampler == SAMPLER_AUTO)
        diag_note(diag, "sampling CPU time with ptrace at %d Hz, as %s. For perf events: %s",
                  (int)sampling->frequency, obstacle,
                  permits_remedy(permits, PRIVILEGE_OWN_PROCESSES));
    else if (asked > sampling->frequency)
        diag_note(diag, "sampling at %d Hz, the most for ptrace", PTRACE_MOST_FREQUENCY);
    evlist_deinit(&request->events);
    TRY(evlist_parse(&request->events, "cpu-clock"));
    sampling_configure_made_up(sampling, request->events.events.items);
    request->sampler = SAMPLER_PTRACE;
    request->source = ptrace_source_create(SECOND / sampling->frequency);
    return NULL;
}

static struct error *add_switch_events(struct evlist *events, const char *names)
{
    TRY(evlist_parse(events, names));
    for (size_t i = events->last_parsed; i < events->events.count; i++) {
        struct event *event = &events->events.items[i];
        event->attr.sample_period = event->has_own_rate ? event->attr.sample_period : 1;
        event->has_own_rate = event->switches_output = true;
    }
    return NULL;
}

/* All stacks are walked in one way. Unwinding gives all that frame pointers would. */
static void take_stacks_of_terms(struct record_request *request)
{
    struct sampling *sampling = &request->sampling;
    enum own_stacks asked = OWN_STACKS_USUAL;
    vec_each (event, &request->events.events)
        asked = MAX(asked, event->own_stacks);
    if (asked < OWN_STACKS_FRAME_POINTER)
        return;
    vec_each (event, &request->events.events) {
        if (event->own_stacks >= OWN_STACKS_FRAME_POINTER)
            event->own_stacks = OWN_STACKS_USUAL;
        else if (!sampling->stacks)
            event->own_stacks = OWN_STACKS_NONE;
    }
    if (asked == OWN_STACKS_UNWOUND || !sampling->stacks)
        sampling->stacks = asked == OWN_STACKS_UNWOUND ? STACKS_UNWOUND : STACKS_FRAME_POINTER;
}

struct error *record_request_settle(struct record_request *request, const struct arch *arch,
                                    const struct permits *permits, const struct diag *diag)
{
    if (request->source)
        return NULL;
    take_stacks_of_terms(request);
    if (!arch && request->sampling.with_probes)
        return error_new("cannot time calls, as ferv cannot read this processor's code");
    if (!arch && request->sampling.stacks == STACKS_UNWOUND) {
        diag_note(diag, "ferv cannot unwind this processor's code: using frame pointers");
        request->sampling.stacks = STACKS_FRAME_POINTER;
    }
    if (!request->events.events.count) {
        TRY(evlist_parse(&request->events, default_event(&request->sampling)));
        vec_each (event, &request->events.events)
            event->falls_back_quietly = request->with_counts && !request->sampling.period;
    }
    vec_each (names, &request->plan.switch_events)
        TRY(add_switch_events(&request->events, *names));
    request->sampling.ignores_children &= !target_is_cpu_wide(&request->target);
    if (request->sampling.with_waits && !target_can_show_waits(&request->target))
        return error_remedy(error_usage("waiting cannot be recorded with -C or -G"),
                            "A thread that runs elsewhere would seem to wait. Use -p or -a.");
    const char *beyond = beyond_ptrace(request, arch);
    if (request->sampler == SAMPLER_PTRACE && beyond)
        return error_remedy(error_usage("ptrace cannot sample %s", beyond),
                            "It takes the CPU time of a command, -p or -t.");
    bool takes_ptrace = !beyond && sampler_avoids_perf(request->sampler);
    if (request->sampling.unwind == UNWIND_KERNEL &&
        (takes_ptrace || request->sampling.stacks != STACKS_UNWOUND))
        return takes_ptrace
                   ? error_remedy(
                         error_new("cannot unwind in the kernel while sampling with ptrace"),
                         "Leave out --unwind kernel.")
                   : error_usage("--unwind kernel is for the stacks of -g");
    if (takes_ptrace)
        return use_ptrace(request, permits, diag);
    return use_perf_events(request, arch, permits, diag);
}

void record_request_deinit(struct record_request *request)
{
    if (request->source)
        request->source->ops->destroy(request->source);
    kept_file_destroy(request->written);
    target_deinit(&request->target);
    evlist_deinit(&request->events);
    vec_deinit(&request->turns);
    string_vec_deinit(&request->plan.switch_events);
    string_vec_deinit(&request->timed_functions);
}
