#include "analysis/self_test/observation.h"

#include "base/clock.h"
#include "base/text.h"

void observation_init(struct observation *observation, const struct recording *recording,
                      struct profile *profile, struct symbolizer *symbolizer, string_vec *caveats)
{
    *observation = (struct observation){0};
    summary_build(&observation->summary, recording, profile, symbolizer, &observation->filter,
                  caveats);
    observation->selection = (struct selection){.profile = profile,
                                                .symbolizer = symbolizer,
                                                .events = &recording->events,
                                                .filter = &observation->filter,
                                                .event = observation->summary.event};
    name_tree_init(&observation->tree, NAMING_BY_TEXT);
    name_tree_add(&observation->tree, &observation->selection, false, &observation->leaves);
    vec_extend_to(&observation->sightings, profile->entries.count);
    vec_each (moment, &profile->moments) {
        struct sighting *sighting = &observation->sightings.items[moment->entry];
        sighting->samples++;
        sighting->weight += (double)moment->period;
        sighting->squares += (double)moment->period * (double)moment->period;
    }
}

void observation_deinit(struct observation *observation)
{
    summary_deinit(&observation->summary);
    name_tree_deinit(&observation->tree);
    vec_deinit(&observation->leaves);
    vec_deinit(&observation->sightings);
}

const struct event *observed_event(const struct observation *observation)
{
    return &observation->selection.events->events.items[observation->selection.event];
}

static const struct stack_name *name_at(const struct name_tree *tree, u32 node)
{
    return &tree->names.items[tree->nodes.items[node].key.name];
}

/* The innermost node of an entry's stack that has this name, or NAME_ROOT. */
static u32 find_node(const struct observation *observation, size_t entry, const char *name)
{
    const struct name_tree *tree = &observation->tree;
    u32 node = observation->leaves.items[entry];
    if (node == NOT_SELECTED)
        return NAME_ROOT;
    while (node != NAME_ROOT && !text_equal(name_at(tree, node)->key.text, name))
        node = tree->nodes.items[node].key.parent;
    return node;
}

struct sighting observe_function(const struct observation *observation, const char *name, i32 tid)
{
    struct sighting sum = {0};
    for (u32 entry = 0; entry < observation->leaves.count; entry++)
        if ((tid == ANY_THREAD ||
             selection_context(&observation->selection, entry)->key.tid == tid) &&
            find_node(observation, entry, name) != NAME_ROOT)
            sighting_add(&sum, observation->sightings.items[entry]);
    return sum;
}

u64 observe_time(const struct observation *observation, const char *name, i32 tid)
{
    const struct perf_event_attr *attr = &observed_event(observation)->attr;
    struct sighting seen = observe_function(observation, name, tid);
    return event_counts_time(attr) ? (u64)seen.weight
                                   : seen.samples * SECOND / MAX(attr->sample_freq, 1);
}

struct stack_counts observe_stacks(const struct observation *observation,
                                   const string_vec *expected)
{
    const struct name_tree *tree = &observation->tree;
    struct stack_counts counts = {0};
    VEC(const char *) names = {0};
    for (size_t entry = 0; entry < observation->leaves.count; entry++) {
        u32 node = find_node(observation, entry, expected->items[0]);
        for (names.count = 0; node != NAME_ROOT && name_at(tree, node)->key.kind != NAME_OF_GAP;
             node = tree->nodes.items[node].key.parent)
            vec_push(&names, name_at(tree, node)->key.text);
        if (names.count)
            stack_counts_add(&counts, expected, names.items, names.count, node != NAME_ROOT,
                             observation->sightings.items[entry].samples);
    }
    vec_deinit(&names);
    return counts;
}

u64 observe_wait(const struct observation *observation, const char *name, enum wait_kind kind)
{
    const struct symbolizer *symbolizer = observation->selection.symbolizer;
    u64 time = 0;
    vec_each (place, &observation->summary.waits)
        if (place->key.kind == kind && place->key.function != NO_FRAME &&
            text_equal(symbolizer->functions.items[place->key.function].name, name))
            time += place->time;
    return time;
}
