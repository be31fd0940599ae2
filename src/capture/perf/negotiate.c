#include "capture/perf/negotiate.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "capture/process/accounting.h"
#include "event/modifiers.h"
#include "event/roles.h"

/* The kernel's timer refuses to run faster, but still reports the period that was asked for. */
#define MIN_CLOCK_PERIOD 10000

/* Notes wait until it is certain that there will be a recording, and each is said once. */
struct talks {
    const struct negotiator *negotiator;
    const char *activity;
    string_vec notes;
};

static void add_note(struct talks *talks, char *note)
{
    if (string_vec_contains(&talks->notes, note))
        free(note);
    else
        vec_push(&talks->notes, note);
}

static bool is_refusal(int cause)
{
    return cause == EACCES || cause == EPERM;
}

static bool is_scheduling(const struct event *event)
{
    return event_role(event) == ROLE_SWITCHES || event_role(event) == ROLE_MIGRATIONS;
}

static bool happens_only_in_kernel(const struct event *event)
{
    return event->attr.exclude_user || event->attr.type == PERF_TYPE_TRACEPOINT ||
           is_scheduling(event);
}

static bool give_up_kernel(struct talks *talks, struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    if (attr->exclude_kernel || happens_only_in_kernel(event))
        return false;
    attr->exclude_kernel = attr->exclude_hv = 1;
    attr->exclude_callchain_kernel = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
    event_name_set_user_only(event);
    AUTO_FREE char *obstacle = permits_obstacle(talks->negotiator->permits, PRIVILEGE_KERNEL);
    add_note(talks, xasprintf("%s user space only, as %s (1 would include the kernel)",
                              talks->activity, obstacle));
    return true;
}

/* Tries each precision from the one asked for down, with and without hiding guests. */
static int probe_precision(struct talks *talks, struct event *event)
{
    struct perf_event_attr attr = event->attr;
    int cause;
    for (;; attr.precise_ip--) {
        attr.exclude_guest = event->attr.exclude_guest;
        if ((cause = talks->negotiator->probe(&attr)) && attr.exclude_guest) {
            attr.exclude_guest = 0;
            cause = talks->negotiator->probe(&attr) ? cause : 0;
        }
        if (!cause || !attr.precise_ip)
            break;
    }
    if (cause)
        return cause;
    bool stepped_down = attr.precise_ip < event->attr.precise_ip && !event->most_precise;
    event->attr = attr;
    if (stepped_down) {
        AUTO_FREE char *asked = xstrdup(event->name);
        event_name_set_precision(event);
        add_note(talks, xasprintf("this CPU cannot sample %s: using %s", asked, event->name));
    }
    return 0;
}

static int probe_with_fallbacks(struct talks *talks, struct event *event)
{
    const struct permits *permits = talks->negotiator->permits;
    /* Closing a tracepoint takes tens of milliseconds, and a wildcard can name hundreds. */
    if (event->attr.type == PERF_TYPE_TRACEPOINT && permits->has_perfmon)
        return 0;
    int cause = probe_precision(talks, event);
    return is_refusal(cause) && give_up_kernel(talks, event) ? probe_precision(talks, event)
                                                             : cause;
}

static bool is_cycles(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE &&
           (attr->config & CONFIG_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
}

static void use_clock(struct talks *talks, struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->precise_ip = 0;
    event->cpus.count = 0;
    event_name_set(event, xstrdup("cpu-clock"),
                   attr->exclude_kernel ? "u"
                   : attr->exclude_user ? "k"
                                        : "");
    AUTO_FREE char *period =
        attr->freq ? xstrdup("") : xasprintf(", so -c %llu is in nanoseconds", attr->sample_period);
    add_note(talks, xasprintf("this machine cannot sample hardware counters: using cpu-clock in "
                              "place of cycles%s",
                              period));
}

static void limit_rate(struct talks *talks, struct perf_event_attr *attr)
{
    u64 limit = talks->negotiator->permits->max_sample_rate;
    if (attr->freq && attr->sample_freq > limit) {
        if (attr->sample_freq != UINT64_MAX)
            add_note(talks, xasprintf("sampling at %" PRIu64 " Hz, not %llu: that is the kernel's "
                                      "limit, kernel.perf_event_max_sample_rate",
                                      limit, attr->sample_freq));
        attr->sample_freq = limit;
    }
    if (!attr->freq && event_counts_time(attr) && attr->sample_period < MIN_CLOCK_PERIOD) {
        add_note(talks, xasprintf("sampling every %d ns, not %llu: that is the kernel's limit",
                                  MIN_CLOCK_PERIOD, attr->sample_period));
        attr->sample_period = MIN_CLOCK_PERIOD;
    }
}

static struct error *no_branch_records(const struct talks *talks, const struct event *event)
{
    AUTO_FREE char *what =
        xasprintf(event_has_lbr_stack(&event->attr) ? "take lbr stacks for %s"
                                                    : "record such branches for %s",
                  event->name);
    return permits_refusal(talks->negotiator->permits, PRIVILEGE_BRANCHES, what);
}

static struct error *negotiate_event(struct talks *talks, struct event *event)
{
    if (event->tool || event->is_uncore)
        return error_remedy(error_new("cannot sample %s: it can only be counted", event->name),
                            "Use 'ferv stat'.");
    limit_rate(talks, &event->attr);
    int cause = probe_with_fallbacks(talks, event);
    if (cause && !is_refusal(cause) && (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
        return no_branch_records(talks, event);
    if (cause && !is_refusal(cause) && is_cycles(&event->attr)) {
        use_clock(talks, event);
        limit_rate(talks, &event->attr);
        cause = probe_with_fallbacks(talks, event);
    }
    if (!cause)
        return NULL;
    AUTO_FREE char *what = xasprintf("sample %s", event->name);
    if (is_refusal(cause))
        return permits_refusal(talks->negotiator->permits, PRIVILEGE_KERNEL, what);
    return error_remedy(error_new("cannot %s: this machine does not support it", what),
                        "Virtual machines often have no hardware counters. Leave out -e, or choose "
                        "from 'ferv list'.");
}

static bool repeats_earlier(const struct evlist *events, size_t index)
{
    const struct event *event = &events->events.items[index];
    for (size_t i = 0; i < index; i++)
        if (text_equal(events->events.items[i].name, event->name))
            return true;
    return false;
}

static struct error *check_perf_events(const struct negotiator *negotiator)
{
    struct perf_event_attr dummy = event_dummy();
    return negotiator->probe(&dummy)
               ? permits_refusal(negotiator->permits, PRIVILEGE_OWN_PROCESSES, "use perf events")
               : NULL;
}

static struct error *end_talks(struct talks *talks, struct error *error)
{
    for (size_t i = 0; i < talks->notes.count && !error; i++)
        diag_note(talks->negotiator->diag, "%s", talks->notes.items[i]);
    string_vec_deinit(&talks->notes);
    return error;
}

struct error *negotiate_sampling(const struct negotiator *negotiator, struct evlist *events)
{
    TRY(check_perf_events(negotiator));
    struct talks talks = {negotiator, "recording", {0}};
    struct error *first_error = NULL;
    for (size_t i = 0; i < events->events.count;) {
        struct error *error = negotiate_event(&talks, &events->events.items[i]);
        if (error)
            add_note(&talks, xasprintf("%s; recording the other events", error->message));
        if (error || repeats_earlier(events, i))
            evlist_remove(events, i);
        else
            i++;
        first_error = error_first(first_error, error);
    }
    if (events->events.count)
        error_destroy(TAKE(first_error));
    return end_talks(&talks, first_error);
}

static int probe_for_counting(struct talks *talks, struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    attr->sample_period = attr->freq = attr->precise_ip = 0;
    if (event->tool || event->is_uncore) /* neither can be opened on a task */
        return 0;
    if (event_counts_time(attr)) { /* a clock runs on in the kernel, whatever it is told */
        attr->exclude_kernel = attr->exclude_hv = 1;
        return probe_precision(talks, event);
    }
    int cause = probe_with_fallbacks(talks, event);
    if (is_scheduling(event) && (is_refusal(cause) || attr->exclude_kernel))
        event->source = SOURCE_SWITCH_RECORDS;
    bool needs_leader = event->group && event_role(event) >= ROLE_RETIRING && cause == EINVAL;
    return event->source == SOURCE_SWITCH_RECORDS || needs_leader ? 0 : cause;
}

struct error *negotiate_counting(const struct negotiator *negotiator, struct evlist *events)
{
    TRY(check_perf_events(negotiator));
    struct talks talks = {negotiator, "counting", {0}};
    for (size_t i = 0; i < events->events.count;) {
        struct event *event = &events->events.items[i];
        int cause = probe_for_counting(&talks, event);
        AUTO_FREE char *what = xasprintf("count %s", event->name);
        if (is_refusal(cause) && !event->is_optional)
            return end_talks(&talks, permits_refusal(negotiator->permits, PRIVILEGE_KERNEL, what));
        if (cause)
            event->source = SOURCE_NONE;
        if (cause && event->is_optional)
            evlist_remove(events, i);
        else
            i++;
    }
    return end_talks(&talks, NULL);
}

void negotiate_accounting(struct evlist *events)
{
    for (size_t i = 0; i < events->events.count;) {
        struct event *event = &events->events.items[i];
        event->source = accounting_knows(event) ? SOURCE_ACCOUNTING
                        : event->tool           ? SOURCE_KERNEL
                                                : SOURCE_NONE;
        event->is_uncore = false;
        if (event->source == SOURCE_NONE && event->is_optional)
            evlist_remove(events, i);
        else
            i++;
    }
}
