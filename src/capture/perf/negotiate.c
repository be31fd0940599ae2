#include "capture/perf/negotiate.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#include "base/text.h"
#include "capture/ibs.h"
#include "capture/process/accounting.h"
#include "event/modifiers.h"
#include "event/parse.h"
#include "event/pmu.h"
#include "event/roles.h"

/* The kernel's timer refuses to run faster, but still reports the period that was asked for. */
#define MIN_CLOCK_PERIOD 10000
#define SOME_PERIOD 1000000
#define MOST_PRECISE 3

/* Notes wait until it is certain that there will be a recording, and each is said once. */
struct talks {
    const struct negotiator *negotiator;
    const struct evlist *events; /* those before the present one are settled */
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
    event->was_refused_kernel = true;
    event_name_set_user_only(event);
    AUTO_FREE char *obstacle = permits_obstacle(talks->negotiator->permits, PRIVILEGE_KERNEL);
    add_note(talks, xasprintf("%s user space only, as %s (1 would include the kernel)",
                              talks->activity, obstacle));
    return true;
}

/* Some PMUs take no task, and are tried on a CPU if that is where they will be used. */
static int probe_at_site(const struct negotiator *negotiator, const struct event *event,
                         const struct perf_event_attr *attrs, size_t count)
{
    int cause = negotiator->probe(attrs, count, -1);
    if (cause != EINVAL || !negotiator->is_cpu_wide)
        return cause;
    i32 cpu = event->cpus.count ? event->cpus.items[0] : sched_getcpu();
    return negotiator->probe(attrs, count, cpu) ? cause : 0;
}

/*
 * Some events are valid only behind another: a top-down metric behind `slots`, and from Sapphire
 * Rapids on a load's latency behind `mem-loads-aux`. One that is valid alone may still not fit in
 * its group, which is for whoever opens it to deal with.
 */
static int probe_in_place(const struct talks *talks, const struct event *event,
                          const struct perf_event_attr *attr)
{
    int cause = probe_at_site(talks->negotiator, event, attr, 1);
    if (!cause || is_refusal(cause) || !event->group)
        return cause;
    attr_list group = {0};
    for (const struct event *member = talks->events->events.items; member != event; member++)
        if (member->group == event->group && member->source == SOURCE_KERNEL)
            vec_push(&group, member->attr);
    vec_push(&group, *attr);
    if (group.count > 1)
        cause = probe_at_site(talks->negotiator, event, group.items, group.count);
    vec_deinit(&group);
    return cause;
}

/* Not every PMU can hide guests, and Apple's insists on it. */
static int probe_hiding_guests(const struct talks *talks, const struct event *event,
                               struct perf_event_attr *attr)
{
    int cause = probe_in_place(talks, event, attr);
    if (!cause || !attr->exclude_guest)
        return cause;
    attr->exclude_guest = 0;
    return probe_in_place(talks, event, attr) ? cause : 0;
}

bool negotiator_can_sample(const struct negotiator *negotiator, const char *names,
                           u64 branch_filter)
{
    struct evlist events = {0};
    struct talks talks = {.negotiator = negotiator, .events = &events};
    bool works = false;
    error_destroy(evlist_parse(&events, names));
    vec_each (event, &events.events) {
        event->attr.sample_period = SOME_PERIOD;
        event->attr.sample_type = branch_filter ? PERF_SAMPLE_BRANCH_STACK : 0;
        event->attr.branch_sample_type = branch_filter;
        works = works || !probe_hiding_guests(&talks, event, &event->attr);
    }
    evlist_deinit(&events);
    return works;
}

/* As much as :P can have, with no harm done. */
static unsigned best_precision(const struct talks *talks, const struct event *event)
{
    /* IBS has no branch records, and Linux 6.1 does not say so. */
    if ((event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) && ibs_would_take(&event->attr))
        return 0;
    /* Intel has one counter for the highest level, on which two events would take turns. */
    for (const struct event *other = talks->events->events.items; other != event; other++)
        if (other->attr.precise_ip == MOST_PRECISE && events_are_comparable(other, event))
            return MIN((unsigned)event->attr.precise_ip, MOST_PRECISE - 1U);
    return event->attr.precise_ip;
}

static void note_less_precision(struct talks *talks, struct event *event, bool is_for_ibs)
{
    const struct negotiator *negotiator = talks->negotiator;
    AUTO_FREE char *asked = xstrdup(event->name);
    event_name_set_precision(event);
    if (!is_for_ibs || event->attr.precise_ip) {
        add_note(talks, xasprintf("this CPU cannot sample %s: using %s", asked, event->name));
        return;
    }
    enum privilege lacking = ibs_obstacle(negotiator->is_cpu_wide);
    AUTO_FREE char *obstacle = permits_obstacle(negotiator->permits, lacking);
    add_note(talks, xasprintf("using %s in place of %s, as %s. %s", event->name, asked, obstacle,
                              permits_remedy(negotiator->permits, lacking)));
}

/* Tries each precision from the one asked for down. */
static int probe_precision(struct talks *talks, struct event *event)
{
    struct perf_event_attr asked = event->attr, attr = asked;
    int cause;
    if (event->most_precise)
        attr.precise_ip = best_precision(talks, event) & MOST_PRECISE;
    for (; (cause = probe_hiding_guests(talks, event, &attr)) && attr.precise_ip; attr.precise_ip--)
        attr.exclude_guest = asked.exclude_guest;
    if (cause)
        return cause;
    event->attr = attr;
    if (attr.precise_ip < asked.precise_ip && !event->most_precise)
        note_less_precision(talks, event, ibs_would_take(&asked));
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
    event->is_on_some_cores = false;
    free(TAKE(event->whole));
    event_name_set(event, xstrdup("cpu-clock"),
                   attr->exclude_kernel ? "u"
                   : attr->exclude_user ? "k"
                                        : "");
    AUTO_FREE char *period =
        attr->freq ? xstrdup("") : xasprintf(", so -c %llu is in nanoseconds", attr->sample_period);
    if (!event->falls_back_quietly)
        add_note(talks,
                 xasprintf("this machine cannot sample hardware counters: using cpu-clock in "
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
    if (!attr->freq && event_counts_time(attr) && attr->sample_period &&
        attr->sample_period < MIN_CLOCK_PERIOD) {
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
    bool has_some = negotiator_can_sample(talks->negotiator, "cycles:u",
                                          PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
    return permits_refusal(talks->negotiator->permits,
                           has_some ? PRIVILEGE_BRANCH_FILTERS : PRIVILEGE_BRANCHES, what);
}

static struct error *can_only_count(const struct event *event)
{
    return error_remedy(error_new("cannot sample %s: it can only be counted", event->name),
                        "Use 'ferv stat'.");
}

static struct error *cannot_sample(const struct talks *talks, const struct event *event, int cause)
{
    const struct negotiator *negotiator = talks->negotiator;
    AUTO_FREE char *what = xasprintf("sample %s", event->name);
    struct perf_event_attr counting = event->attr;
    counting.sample_period = counting.freq = counting.precise_ip = 0;
    if (is_refusal(cause))
        return permits_refusal(negotiator->permits, PRIVILEGE_KERNEL, what);
    if (event->attr.type >= PERF_TYPE_MAX && ibs_would_take(&event->attr))
        return permits_refusal(negotiator->permits, ibs_obstacle(negotiator->is_cpu_wide), what);
    if (event_needs_slots(event) || !probe_hiding_guests(talks, event, &counting))
        return can_only_count(event);
    return error_remedy(error_new("cannot %s: this %s does not support it", what,
                                  event->is_on_some_cores ? "kind of core" : "machine"),
                        "%sLeave out -e, or choose from 'ferv list'.",
                        negotiator_can_sample(negotiator, "cycles:u", 0)
                            ? ""
                            : "Virtual machines often have no hardware counters. ");
}

static struct error *negotiate_event(struct talks *talks, u32 index)
{
    struct event *event = &talks->events->events.items[index];
    if (event->tool || event->is_uncore)
        return can_only_count(event);
    /* In a :S group it will only be read, which is all that some events can be. */
    if (event->reads_group && evlist_leader(talks->events, index) != index)
        event->attr.sample_period = event->attr.freq = event->attr.precise_ip = 0;
    limit_rate(talks, &event->attr);
    int cause = probe_with_fallbacks(talks, event);
    if (cause && !is_refusal(cause) && (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
        return no_branch_records(talks, event);
    if (cause && !is_refusal(cause) && is_cycles(&event->attr)) {
        use_clock(talks, event);
        limit_rate(talks, &event->attr);
        cause = probe_with_fallbacks(talks, event);
    }
    return cause ? cannot_sample(talks, event, cause) : NULL;
}

/* With name=, the parts on a hybrid CPU have one name, and are no repeats. */
static bool repeats_earlier(const struct evlist *events, size_t index)
{
    const struct event *event = &events->events.items[index];
    for (size_t i = 0; i < index; i++)
        if (text_equal(events->events.items[i].name, event->name) &&
            (!event->is_on_some_cores ||
             event_pmu_type(&events->events.items[i].attr) == event_pmu_type(&event->attr)))
            return true;
    return false;
}

static struct error *check_perf_events(const struct negotiator *negotiator)
{
    struct perf_event_attr dummy = event_dummy();
    return negotiator->probe(&dummy, 1, -1)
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
    struct talks talks = {negotiator, events, "recording", {0}};
    struct error *first_error = NULL;
    for (u32 i = 0; i < events->events.count;) {
        struct error *error = negotiate_event(&talks, i);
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
    /* Whoever may count whole CPUs may count in the kernel, and needs no switch records. */
    if (is_scheduling(event) && talks->negotiator->is_cpu_wide)
        attr->exclude_kernel = 0;
    int cause = probe_with_fallbacks(talks, event);
    if (is_scheduling(event) && (is_refusal(cause) || attr->exclude_kernel))
        event->source = SOURCE_SWITCH_RECORDS;
    return event->source == SOURCE_SWITCH_RECORDS ? 0 : cause;
}

struct error *negotiate_counting(const struct negotiator *negotiator, struct evlist *events)
{
    TRY(check_perf_events(negotiator));
    struct talks talks = {negotiator, events, "counting", {0}};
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
