#include "capture/perf/default_counts.h"

#include "base/buffer.h"
#include "base/text.h"
#include "event/modifiers.h"
#include "event/parse.h"
#include "event/pmu.h"

static struct error *add_optional(struct evlist *events, const char *text)
{
    size_t first = events->events.count;
    TRY(evlist_parse(events, text));
    for (size_t i = first; i < events->events.count; i++)
        events->events.items[i].is_optional = true;
    return NULL;
}

/* Where the CPU has `slots`, the kernel gives the four only in a group that it leads. */
static struct error *add_top_down(struct evlist *events, const struct pmu *pmu)
{
    static const char *const names[] = {"slots", "topdown-retiring", "topdown-bad-spec",
                                        "topdown-fe-bound", "topdown-be-bound"};
    AUTO_BUFFER group = {0};
    array_each (name, names) {
        AUTO_FREE char *terms = pmu_alias_terms(pmu, *name);
        if (terms)
            buffer_printf(&group, "%c%s/%s/", group.count ? ',' : '{', pmu->name, *name);
        else if (name != names)
            return NULL;
    }
    buffer_text(&group, "}:W");
    return add_optional(events, buffer_as_text(&group));
}

static bool is_lone_metric(const struct event *event)
{
    return event_needs_slots(event) && !event->group;
}

/* Where the user's own `slots` is, or else the number of events. */
static size_t find_slots(const struct evlist *events)
{
    size_t index = 0;
    while (index < events->events.count &&
           (events->events.items[index].group || !event_is_slots(&events->events.items[index])))
        index++;
    return index;
}

struct error *top_down_add_leaders(struct evlist *events)
{
    size_t first = 0, slots = find_slots(events);
    while (first < events->events.count && !is_lone_metric(&events->events.items[first]))
        first++;
    if (first == events->events.count)
        return NULL;
    if (slots == events->events.count) {
        AUTO_FREE char *name = xasprintf("slots:%s", event_modifiers(&events->events.items[first]));
        TRY(add_optional(events, name));
    }
    struct event *all = events->events.items, leader = all[slots];
    leader.group = ++events->groups;
    vec_each (event, &events->events)
        event->group = is_lone_metric(event) ? leader.group : event->group;
    /* The parts of one name stay side by side. */
    while (first && all[first].whole && all[first - 1].whole &&
           text_equal(all[first - 1].whole, all[first].whole))
        first--;
    for (; slots > first; slots--)
        all[slots] = all[slots - 1];
    all[slots] = leader;
    return NULL;
}

static struct error *add_usual(struct evlist *events, bool is_cpu_wide)
{
    TRY(evlist_parse(events, is_cpu_wide ? "cpu-clock" : "task-clock"));
    return evlist_parse(events, "context-switches,cpu-migrations,page-faults,cycles,instructions,"
                                "branches,branch-misses");
}

struct error *default_counts_add(struct evlist *events, bool is_cpu_wide)
{
    TRY(add_usual(events, is_cpu_wide));
    TRY(add_optional(events, "cache-references,cache-misses"));
    return top_down_counts_add(events);
}

struct error *perfs_default_counts_add(struct evlist *events, bool is_cpu_wide)
{
    TRY(add_usual(events, is_cpu_wide));
    return top_down_counts_add(events);
}

struct error *top_down_counts_add(struct evlist *events)
{
    pmu_list pmus = {0};
    struct error *error = NULL;
    pmus_read(&pmus);
    vec_each (pmu, &pmus)
        if (pmu->is_core && !error)
            error = add_top_down(events, pmu);
    pmus_deinit(&pmus);
    return error;
}

struct error *detailed_counts_add(struct evlist *events, unsigned level)
{
    static const char *const levels[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
         "iTLB-load-misses"),
        "L1-dcache-prefetches,L1-dcache-prefetch-misses",
    };
    for (size_t i = 0; i < MIN(level, ARRAY_SIZE(levels)); i++)
        TRY(evlist_parse(events, levels[i]));
    return level ? add_optional(events, "stalled-cycles-frontend,stalled-cycles-backend") : NULL;
}
