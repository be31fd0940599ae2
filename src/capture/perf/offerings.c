#include "capture/perf/offerings.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/permits.h"
#include "capture/probes/binaries.h"
#include "capture/probes/marker_search.h"
#include "event/counting/metrics.h"
#include "event/names.h"
#include "event/parse.h"
#include "event/pmu.h"
#include "event/tracefs.h"
#include "event/vendor.h"

enum {
    HARDWARE,
    SOFTWARE,
    CACHE,
    TOOL,
    PMU,
    VENDOR,
    BREAKPOINT,
    TRACEPOINT,
    MARKER, /* from here on, a kind's word is also a part of other kinds' names */
    METRIC,
    METRIC_GROUP
};

static const struct event_kind kinds[] = {
    {"hw", "hardware", "Hardware event", "EventName"},
    {"sw", "software", "Software event", "EventName"},
    {"cache", "hwcache", "Hardware cache event", "EventName"},
    {"tool", "tool", "Tool event", "EventName"},
    {"pmu", "pmu", "Kernel PMU event", "EventName"},
    {"pfm", "vendor", "Vendor event", "EventName"},
    {"breakpoint", "breakpoint", "Hardware breakpoint", "EventName"},
    {"tracepoint", "tracepoints", "Tracepoint event", "EventName"},
    {"sdt", "sdt", "SDT event", "EventName"},
    {"metric", "metrics", "Metric", "MetricName"},
    {"metricgroup", "metricgroups", "Metric group", "MetricGroup"},
};

struct search {
    offering_list *list;
    char *const *patterns;
    const struct offering_setup *setup;
    bool has_counters;
};

static bool names_kind(const char *pattern, const struct event_kind *kind)
{
    return text_equal(pattern, kind->word) || text_equal(pattern, kind->long_word);
}

/* With no name, whether anything of the kind could be wanted. */
static bool is_wanted(const struct search *search, int kind, const char *name)
{
    for (char *const *pattern = search->patterns; pattern && *pattern; pattern++) {
        bool is_kind = false;
        array_each (other, kinds)
            is_kind |= names_kind(*pattern, other) && (other - kinds < MARKER || kind >= MARKER);
        if (is_kind ? names_kind(*pattern, &kinds[kind]) ||
                          (search->setup->is_as_perf && kind == TOOL &&
                           names_kind(*pattern, &kinds[SOFTWARE]))
                    : !name || strcasestr(name, *pattern) || !fnmatch(*pattern, name, FNM_CASEFOLD))
            return true;
    }
    return !search->patterns;
}

static bool is_of_unit(const char *unit, int kind, const char *name)
{
    if (kind == PMU) {
        AUTO_FREE char *pmu = xstrndup(name, strcspn(name, "/"));
        return fnmatch(unit, pmu, 0) == 0;
    }
    if (kind != HARDWARE && kind != CACHE && kind != VENDOR)
        return names_kind(unit, &kinds[kind]);
    struct evlist events = {0};
    AUTO_FREE char *on_unit = xasprintf("%s/%s/", unit, name);
    struct error *error = evlist_parse(&events, on_unit);
    bool is_there = !error;
    error_destroy(error);
    evlist_deinit(&events);
    return is_there;
}

static void offer(const struct search *search, int kind, const char *name, const char *alias,
                  const char *description)
{
    if ((is_wanted(search, kind, name) || (alias && is_wanted(search, kind, alias))) &&
        (!search->setup->unit || is_of_unit(search->setup->unit, kind, name)))
        vec_push(search->list,
                 (struct offering){xstrdup(name), alias ? xstrdup(alias) : NULL,
                                   description ? xstrdup(description) : NULL, &kinds[kind]});
}

static bool can_count(const char *name)
{
    struct evlist events = {0};
    bool works = false;
    error_destroy(evlist_parse(&events, name));
    vec_each (event, &events.events) {
        event->attr.exclude_kernel = event->attr.exclude_hv = 1;
        works = works || !event_probe(&event->attr);
        event->attr.exclude_guest = 0;
        works = works || !event_probe(&event->attr);
    }
    evlist_deinit(&events);
    return works;
}

static void offer_generic(struct search *search)
{
    string_vec names = {0};
    event_names_list(&names, false);
    vec_each (name, &names) {
        struct perf_event_attr attr;
        if (!event_name_lookup(*name, &attr) || !can_count(*name))
            continue;
        search->has_counters |= event_is_hardware(&attr);
        offer(search,
              attr.type == PERF_TYPE_SOFTWARE   ? SOFTWARE
              : attr.type == PERF_TYPE_HARDWARE ? HARDWARE
                                                : CACHE,
              *name, event_name_alias(*name), NULL);
    }
    string_vec_deinit(&names);
    for (enum tool_event tool = TOOL_WALL_TIME; tool <= TOOL_KERNEL_TIME; tool++)
        offer(search, TOOL, tool_event_name(tool), NULL, NULL);
}

static void offer_pmus(const struct search *search)
{
    pmu_list pmus = {0};
    pmus_read(&pmus);
    vec_each (pmu, &pmus) {
        string_vec aliases = {0};
        pmu_list_aliases(pmu, &aliases);
        vec_each (alias, &aliases) {
            AUTO_FREE char *name = xasprintf("%s/%s/", pmu->name, *alias);
            AUTO_FREE char *terms = pmu_alias_terms(pmu, *alias);
            offer(search, PMU, name, NULL, terms);
        }
        string_vec_deinit(&aliases);
        if (pmu->type == PERF_TYPE_BREAKPOINT)
            offer(search, BREAKPOINT, "mem:ADDRESS[/LENGTH][:ACCESS]", NULL, NULL);
    }
    pmus_deinit(&pmus);
}

static void offer_vendor(const struct search *search)
{
    string_vec names = {0}, descriptions = {0};
    vendor_events_list(&names, &descriptions);
    for (size_t i = 0; i < names.count; i++)
        offer(search, VENDOR, names.items[i], NULL, descriptions.items[i]);
    string_vec_deinit(&names);
    string_vec_deinit(&descriptions);
}

static void offer_tracepoints(const struct search *search, const struct diag *diag)
{
    AUTO_CLOSE int tracefs = tracefs_open();
    string_vec names = {0};
    if (tracefs < 0)
        diag_note(diag, "tracepoints are not listed, as %s. %s", tracefs_obstacle(errno),
                  tracefs_remedy(errno));
    else
        tracefs_list(tracefs, "*", &names);
    vec_each (name, &names)
        offer(search, TRACEPOINT, *name, NULL, NULL);
    string_vec_deinit(&names);
}

/* It takes a look into many files, so only a pattern that starts like a marker asks for it. */
static bool asks_for_markers(char *const *patterns)
{
    for (char *const *pattern = patterns; pattern && *pattern; pattern++)
        if (text_starts(*pattern, kinds[MARKER].word))
            return true;
    return false;
}

static void offer_markers(const struct search *search)
{
    const struct offering_setup *setup = search->setup;
    string_vec paths = {0};
    probe_events markers = {0};
    AUTO_FREE char *program = setup->program ? binaries_find(setup->program) : NULL;
    if (program)
        binaries_of_program(program, &paths);
    if (setup->pids.count)
        binaries_of_target(&(struct target){.pids = setup->pids}, &paths);
    if (!program && !setup->pids.count) {
        binaries_of_cache(&paths);
        if (asks_for_markers(search->patterns))
            binaries_installed(&paths);
    }
    markers_search(&paths, "*", &markers);
    vec_each (marker, &markers)
        offer(search, MARKER, marker->name, NULL, NULL);
    probe_events_deinit(&markers);
    string_vec_deinit(&paths);
}

static bool asks_for(const struct search *search, int kind)
{
    for (char *const *pattern = search->patterns; pattern && *pattern; pattern++)
        if (names_kind(*pattern, &kinds[kind]))
            return true;
    return false;
}

static void offer_metrics(const struct search *search)
{
    metric_list metrics = {0};
    string_vec groups = {0};
    metrics_list(&metrics);
    vec_each (metric, &metrics) {
        if (asks_for(search, METRIC))
            offer(search, METRIC, (*metric)->name, NULL, NULL);
        text_split(&groups, (*metric)->groups, " ");
    }
    vec_sort(&groups, compare_strings);
    vec_each (group, &groups)
        if (asks_for(search, METRIC_GROUP) &&
            (group == groups.items || !text_equal(*group, group[-1])))
            offer(search, METRIC_GROUP, *group, NULL, NULL);
    string_vec_deinit(&groups);
    vec_deinit(&metrics);
}

static void offer_kernels(struct search *search, const struct diag *diag)
{
    struct permits permits = permits_read();
    struct perf_event_attr dummy = event_dummy();
    offer_generic(search);
    offer_pmus(search);
    if (search->has_counters && is_wanted(search, VENDOR, NULL))
        offer_vendor(search);
    if (is_wanted(search, TRACEPOINT, NULL))
        offer_tracepoints(search, diag);
    if (search->has_counters || !is_wanted(search, HARDWARE, "cycles"))
        return;
    enum privilege lacking = event_probe(&dummy) ? PRIVILEGE_OWN_PROCESSES : PRIVILEGE_COUNTERS;
    AUTO_FREE char *obstacle = permits_obstacle(&permits, lacking);
    diag_note(diag, "there are no hardware events: %s", obstacle);
}

void offerings_find(offering_list *list, char *const *patterns, const struct offering_setup *setup,
                    const struct diag *diag)
{
    struct search search = {list, patterns, setup, false};
    bool has_subject = setup->program || setup->pids.count;
    if (!has_subject)
        offer_kernels(&search, diag);
    if (has_subject || asks_for_markers(patterns) ||
        (setup->is_as_perf && is_wanted(&search, MARKER, NULL)))
        offer_markers(&search);
    offer_metrics(&search);
}

void offerings_deinit(offering_list *list)
{
    vec_each (offering, list) {
        free(offering->name);
        free(offering->alias);
        free(offering->description);
    }
    vec_deinit(list);
}
