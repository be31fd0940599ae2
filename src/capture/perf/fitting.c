#include "capture/perf/fitting.h"

#include "event/parse.h"
#include "event/pmu.h"

static bool takes_counter(const struct event *event)
{
    return event_is_hardware(&event->attr) && !event->is_uncore && event->source == SOURCE_KERNEL;
}

static bool share_cpus(const struct event *a, const struct event *b)
{
    return !a->cpus.count || event_runs_on(b, a->cpus.items[0]);
}

/* An event that takes the same counter as the watchdog, and that may join the group of `member`. */
static struct perf_event_attr cycles_beside(const struct event *member)
{
    struct evlist cycles = {0};
    struct perf_event_attr attr = {.exclude_kernel = 1,
                                   .exclude_hv = 1,
                                   .exclude_guest = member->attr.exclude_guest,
                                   .use_clockid = member->attr.use_clockid,
                                   .clockid = member->attr.clockid};
    error_destroy(evlist_parse(&cycles, "cycles"));
    vec_each (part, &cycles.events) {
        if (!share_cpus(member, part))
            continue;
        attr.type = part->attr.type;
        attr.config = part->attr.config;
    }
    evlist_deinit(&cycles);
    return attr;
}

/* The kernel is asked: it knows which event can use which counter. */
static bool fits_beside(attr_list *group, const struct perf_event_attr *cycles, unsigned held)
{
    for (unsigned i = 0; i < held; i++)
        vec_push(group, *cycles);
    bool fits = !event_probe_group(group->items, group->count, -1);
    group->count -= held;
    return fits;
}

static void fit_group(struct evlist *events, u32 number, unsigned held, const struct diag *diag)
{
    attr_list group = {0};
    struct perf_event_attr cycles;
    vec_each (event, &events->events) {
        if (event->group != number || !takes_counter(event))
            continue;
        if (!group.count)
            cycles = cycles_beside(event);
        vec_push(&group, event->attr);
        if (fits_beside(&group, &cycles, held))
            continue;
        if (group.count == 1 || !fits_beside(&group, &cycles, 0))
            break; /* it is another PMU's, or too large in any case, which opening it will say */
        if (!event->weak_group || event->reads_group) {
            diag_warn(diag,
                      "the group with %s needs every counter, and will not run while the NMI "
                      "watchdog holds one. Use fewer events in it, or set 'sudo sysctl "
                      "kernel.nmi_watchdog=0'.",
                      event->name);
            break;
        }
        event->group = 0;
        group.count--;
    }
    vec_deinit(&group);
}

void fitting_split_groups(struct evlist *events, const struct permits *permits, unsigned samplers,
                          const struct diag *diag)
{
    unsigned held = permits->has_watchdog + samplers;
    for (u32 group = 1; held && group <= events->groups; group++)
        fit_group(events, group, held, diag);
}

void fitting_pin_samplers(struct evlist *events)
{
    vec_each (event, &events->events)
        vec_each (other, &events->events)
            if (takes_counter(event) && takes_counter(other) &&
                (event->group || (other != event && share_cpus(event, other))))
                return;
    vec_each (event, &events->events)
        event->attr.pinned |= takes_counter(event);
}

enum sampled_counters fitting_sampled_counters(const struct evlist *events)
{
    enum sampled_counters found = SAMPLES_NO_COUNTER;
    vec_each (event, &events->events)
        if (takes_counter(event))
            found =
                MAX(found, event->attr.pinned ? SAMPLES_PINNED_COUNTER : SAMPLES_SHARED_COUNTERS);
    return found;
}
