#include "analysis/stacks/heap_sites.h"

#include "analysis/stacks/scripts.h"

/* The real function's, with the line in it from which any inlined code was called. */
static struct named_frame outer_frame(struct symbolizer *symbolizer, u32 location)
{
    struct location_names names = symbolizer_name(symbolizer, location);
    return symbolizer->frames.items[names.first + names.count - 1];
}

/* Under a script, the site and its caller are the user's own functions. Returns their count. */
static size_t find_site(const struct profile *profile, struct symbolizer *symbolizer,
                        const struct profile_entry *entry, u32 found[2])
{
    u32 callers = profile_callers(profile, symbolizer, entry);
    u32_vec stack = {0};
    size_t count = 0;
    profile_list_locations(profile, entry->key.stack, &stack);
    enum script_rank rank = script_rank_among(symbolizer, &stack);
    for (size_t at = 0;
         count < 2 && (at = script_find(symbolizer, &stack, at, rank)) < stack.count;)
        found[count++] = stack.items[at++];
    vec_deinit(&stack);
    if (count)
        return count;
    found[count++] = entry->key.location;
    if (callers >= STACK_FIRST_NODE)
        found[count++] = profile_node(profile, callers)->key.location;
    return count;
}

static struct heap_site *site_of(heap_sites *sites, const struct profile *profile,
                                 struct symbolizer *symbolizer, const struct profile_entry *entry)
{
    u32 found[2];
    bool has_caller = find_site(profile, symbolizer, entry, found) > 1;
    struct named_frame frame = outer_frame(symbolizer, found[0]);
    struct heap_site wanted = {.key = {frame.function, frame.line, UINT32_MAX, 0}};
    if (has_caller)
        wanted.key.caller = outer_frame(symbolizer, found[1]).function;
    struct heap_site *site = table_get(sites, wanted.key);
    site->file = frame.file;
    return site;
}

static void add_doubts(struct heap_figures *figures, const struct stack_doubts *doubts)
{
    for (size_t event = 0; event < HEAP_EVENT_COUNT; event++)
        doubt_add(&figures->doubts[event], doubts->of_event[event]);
}

void heap_sites_gather(heap_sites *sites, struct heap_figures *totals,
                       const struct heap_outcome *outcome, const struct profile *profile,
                       struct symbolizer *symbolizer)
{
    vec_each (entry, &profile->entries) {
        u32 event = profile->contexts.items[entry->key.context].key.event % HEAP_EVENT_COUNT;
        site_of(sites, profile, symbolizer, entry)->figures.amounts[event] += entry->weight.period;
        totals->amounts[event] += entry->weight.period;
    }
    vec_each (moment, &profile->moments) {
        size_t after = vec_count_up_to(&outcome->doubts, time, moment->time);
        const struct stack_doubts *doubts = after ? &outcome->doubts.items[after - 1] : NULL;
        if (!doubts || doubts->time != moment->time)
            continue;
        add_doubts(
            &site_of(sites, profile, symbolizer, &profile->entries.items[moment->entry])->figures,
            doubts);
        add_doubts(totals, doubts);
    }
}

static int compare_sites(const void *left, const void *right, void *event)
{
    const struct heap_site *a = left, *b = right;
    return COMPARE(b->figures.amounts[*(enum heap_event *)event],
                   a->figures.amounts[*(enum heap_event *)event]);
}

void heap_sites_rank(heap_sites *sites, enum heap_event event)
{
    if (sites->count)
        qsort_r(sites->items, sites->count, sizeof(*sites->items), compare_sites, &event);
}
