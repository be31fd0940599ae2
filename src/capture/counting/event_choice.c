#include "capture/counting/event_choice.h"

#include "base/text.h"
#include "capture/perf/default_counts.h"
#include "capture/permits.h"
#include "event/modifiers.h"
#include "event/parse.h"
#include "event/pmu.h"

/* Events that were added for metrics, and that another metric may share. */
struct addition {
    enum role first, second; /* the second is ROLE_OTHER for none */
    size_t start, end;
};

struct metric_adding {
    struct evlist *events;
    bool is_cpu_wide;
    VEC(struct addition) additions;
};

static bool has_role(const struct evlist *events, enum role role)
{
    vec_each (event, &events->events)
        if (event_role(event) == role)
            return true;
    return false;
}

/* Each row shows one figure, so an event that has a metric cannot take another. */
static bool give_metric(struct evlist *events, size_t start, size_t end,
                        const struct metric *metric)
{
    bool is_given = false;
    for (size_t i = start; i < end; i++) {
        struct event *event = &events->events.items[i];
        if (event->metric || !metric_belongs_to(metric, event_role(event)))
            continue;
        event->metric = metric;
        is_given = true;
    }
    return is_given;
}

static struct error *add_roles(struct metric_adding *adding, enum role first, enum role second)
{
    const char *name =
        first == ROLE_CLOCK && adding->is_cpu_wide ? "cpu-clock" : role_traits[first].event;
    AUTO_FREE char *text =
        second ? xasprintf("{%s,%s}:W", name, role_traits[second].event) : xstrdup(name);
    size_t start = adding->events->events.count;
    TRY(evlist_parse(adding->events, text));
    vec_push(&adding->additions,
             (struct addition){first, second, start, adding->events->events.count});
    return NULL;
}

static struct error *add_metric(struct metric_adding *adding, const struct metric *metric)
{
    enum role first = metric->counted,
              second = metric->per == ROLE_CLOCK ? ROLE_OTHER : metric->per;
    if (metric->per == ROLE_CLOCK && !has_role(adding->events, ROLE_CLOCK))
        TRY(add_roles(adding, ROLE_CLOCK, ROLE_OTHER));
    vec_each (earlier, &adding->additions)
        if (((earlier->first == first && earlier->second == second) ||
             (earlier->first == second && earlier->second == first)) &&
            give_metric(adding->events, earlier->start, earlier->end, metric))
            return NULL;
    size_t start = adding->events->events.count;
    TRY(add_roles(adding, first, second));
    give_metric(adding->events, start, adding->events->events.count, metric);
    return NULL;
}

static struct error *add_metrics(const metric_list *metrics, struct evlist *events,
                                 bool is_cpu_wide)
{
    struct metric_adding adding = {.events = events, .is_cpu_wide = is_cpu_wide};
    struct error *error = NULL;
    vec_each (metric, metrics)
        if (!error && !metric_is_top_down(*metric))
            error = add_metric(&adding, *metric);
    vec_deinit(&adding.additions);
    return error;
}

static bool needs_top_down(const struct event_choice *choice)
{
    vec_each (metric, &choice->metrics)
        if (metric_is_top_down(*metric))
            return true;
    return choice->wants_top_down;
}

enum slot_events {
    SLOT_EVENTS_NONE,
    SLOT_EVENTS_OF_THREADS,
    SLOT_EVENTS_OF_CORES, /* with Hyper-Threading, some count for both threads of a core */
};

/* Whether the CPU has the five events of Sandy Bridge to Cascade Lake. */
static enum slot_events find_slot_events(void)
{
    pmu_list pmus = {0};
    enum slot_events found = SLOT_EVENTS_NONE;
    pmus_read(&pmus);
    vec_each (pmu, &pmus) {
        AUTO_FREE char *terms =
            pmu->is_core ? pmu_alias_terms(pmu, role_traits[ROLE_RECOVERY_BUBBLES].event) : NULL;
        if (terms)
            found = strstr(terms, "any=1") ? SLOT_EVENTS_OF_CORES : SLOT_EVENTS_OF_THREADS;
    }
    pmus_deinit(&pmus);
    return found;
}

static struct error *add_top_down(const struct event_choice *choice, struct evlist *events)
{
    enum slot_events found = find_slot_events();
    if (!found)
        return top_down_counts_add(events);
    if (found == SLOT_EVENTS_OF_CORES && !choice->sums_whole_cores)
        return NULL;
    AUTO_BUFFER group = {0};
    for (enum role role = ROLE_TOTAL_SLOTS; role <= ROLE_SLOTS_ISSUED; role++)
        buffer_printf(&group, "%c%s", group.count ? ',' : '{', role_traits[role].event);
    buffer_u8(&group, '}');
    return evlist_parse(events, buffer_as_text(&group));
}

static struct error *find_core_kind(const char *kind, u32 *type)
{
    pmu_list pmus = {0};
    AUTO_BUFFER names = {0};
    AUTO_FREE char *whole = xasprintf("cpu_%s", kind);
    bool is_found = false;
    pmus_read(&pmus);
    bool is_hybrid = pmus_count_cores(&pmus) > 1;
    vec_each (pmu, &pmus) {
        if (!pmu->is_core)
            continue;
        buffer_printf(&names, "%s%s", names.count ? " or " : "", pmu->name);
        if (text_equal(pmu->name, kind) || text_equal(pmu->name, whole)) {
            *type = pmu->type;
            is_found = true;
        }
    }
    pmus_deinit(&pmus);
    if (!is_hybrid)
        return error_remedy(error_usage("--cputype is for a CPU with several kinds of counters"),
                            "This machine's cores are all counted alike, so leave it out.");
    return is_found ? NULL
                    : error_remedy(error_usage("this CPU has no cores of the type '%s'", kind),
                                   "Choose %s.", buffer_as_text(&names));
}

/* An event that the user has named for another kind stays. */
static struct error *keep_core_kind(struct evlist *events, const char *kind)
{
    u32 type = 0;
    TRY(find_core_kind(kind, &type));
    for (size_t i = events->events.count; i--;) {
        const struct event *event = &events->events.items[i];
        if (event->is_on_some_cores && (event->whole || event->is_optional) &&
            event_pmu_type(&event->attr) != type)
            evlist_remove(events, i);
    }
    return NULL;
}

/* Clocks and switches are the same at every level, and an uncore PMU knows of none. */
static void keep_level(struct evlist *events, bool is_user)
{
    vec_each (event, &events->events) {
        enum role role = event_role(event);
        if (event->tool || event->is_uncore || role == ROLE_CLOCK || role == ROLE_SWITCHES ||
            role == ROLE_MIGRATIONS)
            continue;
        event->attr.exclude_kernel = event->attr.exclude_hv = is_user;
        event->attr.exclude_user = !is_user;
    }
}

struct error *event_choice_apply(const struct event_choice *choice, struct evlist *events,
                                 bool is_cpu_wide)
{
    if (!events->events.count && !choice->has_no_defaults && !choice->metrics.count &&
        !choice->wants_top_down)
        TRY((choice->as_perf ? perfs_default_counts_add : default_counts_add)(events, is_cpu_wide));
    TRY(detailed_counts_add(events, choice->detail));
    TRY(add_metrics(&choice->metrics, events, is_cpu_wide));
    if (needs_top_down(choice) && !has_role(events, ROLE_RETIRING))
        TRY(add_top_down(choice, events));
    TRY(top_down_add_leaders(events));
    if (choice->core_kind)
        TRY(keep_core_kind(events, choice->core_kind));
    if (choice->is_user_only || choice->is_kernel_only)
        keep_level(events, choice->is_user_only);
    return NULL;
}

bool events_give_top_down(const struct evlist *events)
{
    vec_each (event, &events->events)
        if ((event_role(event) == ROLE_RETIRING || event_role(event) == ROLE_TOTAL_SLOTS) &&
            event->source == SOURCE_KERNEL)
            return true;
    return false;
}

static const char *why_unsupported(const char *with_counters)
{
    pmu_list pmus = {0};
    pmus_read(&pmus);
    bool has_counters = pmus_count_cores(&pmus);
    pmus_deinit(&pmus);
    return has_counters ? with_counters : "this machine has no hardware counters (PMU)";
}

/* They get rows that say so, as any event that the machine lacks. */
static void stand_in_for_top_down(struct evlist *events, const struct diag *diag)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW, .size = sizeof(attr)};
    for (enum role role = ROLE_RETIRING; role <= ROLE_BACKEND_BOUND; role++)
        if (!has_role(events, role))
            evlist_add(events, &attr, role_traits[role].event)->source = SOURCE_NONE;
    diag_warn(diag, "there are no top-down figures, as %s",
              find_slot_events() == SLOT_EVENTS_OF_CORES
                  ? "with Hyper-Threading this CPU has them only for whole cores. Use -a, and if "
                    "you like --per-core."
                  : why_unsupported("this CPU has no topdown-* events that can be counted"));
}

/* The older CPUs' events have no figure of their own, and so are given the metrics. */
static void give_top_down_metrics(const struct event_choice *choice, struct evlist *events)
{
    metric_list metrics = {0};
    vec_each (metric, &choice->metrics)
        if (metric_is_top_down(*metric))
            vec_push(&metrics, *metric);
    if (choice->wants_top_down && has_role(events, ROLE_TOTAL_SLOTS))
        error_destroy(metrics_choose(&metrics, "TopdownL1"));
    vec_each (metric, &metrics)
        give_metric(events, 0, events->events.count, *metric);
    vec_deinit(&metrics);
}

static void warn_of_missing_metrics(const struct evlist *events, const struct diag *diag)
{
    vec_each (event, &events->events)
        vec_each (needed, &events->events)
            if (event->metric && !metric_is_top_down(event->metric) &&
                needed->source == SOURCE_NONE &&
                (needed == event || (event->group && needed->group == event->group))) {
                AUTO_FREE char *lack = xasprintf("%s cannot be counted here", needed->name);
                diag_warn(diag, "there is no %s, as %s", event->metric->name,
                          why_unsupported(lack));
                break;
            }
}

/* A group cannot span kinds of core, so there is one for each. */
static void group_all(struct evlist *events)
{
    u32 first_group = events->groups + 1;
    vec_each (event, &events->events) {
        if (event->group || event->tool || event->is_uncore)
            continue;
        vec_each (other, &events->events)
            if (other->group >= first_group && other->is_on_some_cores == event->is_on_some_cores &&
                (!event->is_on_some_cores ||
                 event_pmu_type(&other->attr) == event_pmu_type(&event->attr)))
                event->group = other->group;
        event->group = event->group ? event->group : ++events->groups;
    }
}

/* perf adds ":u" even where ferv's count is the same with it and without. */
static void name_as_refused(struct evlist *events)
{
    struct perf_event_attr in_kernel = event_dummy();
    in_kernel.exclude_kernel = 0;
    if (!event_probe(&in_kernel))
        return;
    vec_each (event, &events->events) {
        bool is_exact = event_role(event) == ROLE_CLOCK || event->source == SOURCE_SWITCH_RECORDS;
        if (!is_exact || strpbrk(event_modifiers(event), "ukh"))
            continue;
        event->was_refused_kernel = true;
        event_name_set_user_only(event);
    }
}

void event_choice_finish(const struct event_choice *choice, struct evlist *events,
                         const struct diag *diag)
{
    if (needs_top_down(choice) && !events_give_top_down(events))
        stand_in_for_top_down(events, diag);
    give_top_down_metrics(choice, events);
    warn_of_missing_metrics(events, diag);
    if (choice->as_perf && !choice->is_user_only)
        name_as_refused(events);
    if (choice->is_one_group)
        group_all(events);
}
