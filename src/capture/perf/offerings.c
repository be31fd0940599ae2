#include "capture/perf/offerings.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/permits.h"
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
    TRACEPOINT
};

static const struct event_kind kinds[] = {
    {"hw", "hardware", "Hardware event"},
    {"sw", "software", "Software event"},
    {"cache", "hwcache", "Hardware cache event"},
    {"tool", "tool", "Tool event"},
    {"pmu", "pmu", "Kernel PMU event"},
    {"pfm", "vendor", "Vendor event"},
    {"breakpoint", "breakpoint", "Hardware breakpoint"},
    {"tracepoint", "tracepoints", "Tracepoint event"},
};

struct search {
    offering_list *list;
    char *const *patterns;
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
            is_kind |= names_kind(*pattern, other);
        if (is_kind ? names_kind(*pattern, &kinds[kind])
                    : !name || strcasestr(name, *pattern) || !fnmatch(*pattern, name, FNM_CASEFOLD))
            return true;
    }
    return !search->patterns;
}

static void offer(const struct search *search, int kind, const char *name, const char *alias,
                  const char *description)
{
    if (is_wanted(search, kind, name) || (alias && is_wanted(search, kind, alias)))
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

void offerings_find(offering_list *list, char *const *patterns, const struct diag *diag)
{
    struct search search = {list, patterns, false};
    struct permits permits = permits_read();
    struct perf_event_attr dummy = event_dummy();
    offer_generic(&search);
    offer_pmus(&search);
    if (search.has_counters && is_wanted(&search, VENDOR, NULL))
        offer_vendor(&search);
    if (is_wanted(&search, TRACEPOINT, NULL))
        offer_tracepoints(&search, diag);
    if (search.has_counters || !is_wanted(&search, HARDWARE, "cycles"))
        return;
    enum privilege lacking = event_probe(&dummy) ? PRIVILEGE_OWN_PROCESSES : PRIVILEGE_COUNTERS;
    AUTO_FREE char *obstacle = permits_obstacle(&permits, lacking);
    diag_note(diag, "there are no hardware events: %s", obstacle);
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
