#include "analysis/stacks/heap_sites.h"

/* The real function's, with the line in it from which any inlined code was called. */
static struct named_frame outer_frame(struct symbolizer *symbolizer, u32 location)
{
    struct location_names names = symbolizer_name(symbolizer, location);
    return symbolizer->frames.items[names.first + names.count - 1];
}

void heap_sites_gather(heap_sites *sites, u64 totals[HEAP_EVENT_COUNT],
                       const struct profile *profile, struct symbolizer *symbolizer)
{
    vec_each (entry, &profile->entries) {
        u32 event = profile->contexts.items[entry->key.context].key.event % HEAP_EVENT_COUNT;
        u32 callers = profile_callers(profile, symbolizer, entry);
        struct named_frame frame = outer_frame(symbolizer, entry->key.location);
        struct heap_site wanted = {.key = {frame.function, frame.line, UINT32_MAX, 0}};
        if (callers >= STACK_FIRST_NODE)
            wanted.key.caller =
                outer_frame(symbolizer, profile_node(profile, callers)->key.location).function;
        struct heap_site *site = table_get(sites, wanted.key);
        site->file = frame.file;
        site->amounts[event] += entry->weight.period;
        totals[event] += entry->weight.period;
    }
}

static int compare_sites(const void *left, const void *right, void *event)
{
    const struct heap_site *a = left, *b = right;
    return COMPARE(b->amounts[*(enum heap_event *)event], a->amounts[*(enum heap_event *)event]);
}

void heap_sites_rank(heap_sites *sites, enum heap_event event)
{
    if (sites->count)
        qsort_r(sites->items, sites->count, sizeof(*sites->items), compare_sites, &event);
}
