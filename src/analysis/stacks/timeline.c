#include "analysis/stacks/timeline.h"

#define MOST_STEPS 256
#define SAMPLES_A_STEP 4
#define MOST_LANES 32
#define LEAST_IN_LANES 80.0
#define FIRST_FOLD 1e-6

struct lane {
    struct {
        const char *comm;
        i64 tid;
    } key;
    u64 samples;
    u32 number; /* plus one */
};

typedef TABLE(struct lane) lane_table;

static struct lane lane_of(const struct context *context, bool by_name)
{
    return (struct lane){.key = {context->key.comm, by_name ? 0 : context->key.tid}};
}

static void count_lanes(const struct selection *selection, const u32_vec *leaves, bool by_name,
                        lane_table *lanes)
{
    for (u32 i = 0; i < leaves->count; i++)
        if (leaves->items[i] != NOT_SELECTED)
            table_get(lanes, lane_of(selection_context(selection, i), by_name).key)->samples +=
                selection->profile->entries.items[i].weight.samples;
}

/* Threads that hardly ran do not count. */
static bool has_too_many(const lane_table *lanes)
{
    u64 all = 0, shown = 0;
    u64_vec samples = {0};
    vec_each (lane, lanes)
        vec_push(&samples, lane->samples);
    vec_sort(&samples, compare_u64);
    for (size_t i = 0; i < samples.count; i++) {
        all += samples.items[i];
        shown += samples.count - i <= MOST_LANES ? samples.items[i] : 0;
    }
    vec_deinit(&samples);
    return percent_of(shown, all) < LEAST_IN_LANES;
}

/* The busiest come first. Where threads are too many they go by name, and then the rest share a
 * lane. */
static void assign_lanes(struct timeline *timeline, const struct selection *selection,
                         const u32_vec *leaves, u32 *by_context)
{
    struct strpool *strings = &timeline->stacks.strings;
    lane_table lanes = {0};
    count_lanes(selection, leaves, false, &lanes);
    bool by_name = has_too_many(&lanes);
    table_deinit(&lanes);
    count_lanes(selection, leaves, by_name, &lanes);
    while (timeline->lanes.count < MIN(lanes.count, MOST_LANES)) {
        struct lane *best = NULL;
        vec_each (lane, &lanes)
            best = !lane->number && (!best || lane->samples > best->samples) ? lane : best;
        if (!best)
            break;
        vec_push(&timeline->lanes,
                 by_name ? strpool_add(strings, best->key.comm)
                         : strpool_printf(strings, "%s %d", best->key.comm, (i32)best->key.tid));
        best->number = (u32)timeline->lanes.count;
    }
    if (lanes.count > MOST_LANES)
        vec_push(&timeline->lanes, "other threads");
    for (size_t i = 0; i < selection->profile->contexts.count; i++) {
        const struct lane *lane =
            table_find(&lanes, lane_of(&selection->profile->contexts.items[i], by_name).key);
        by_context[i] = lane && lane->number ? lane->number - 1 : MOST_LANES;
        if (lane)
            table_get(&timeline->thread_lanes, selection->profile->contexts.items[i].key.tid)
                ->lane = by_context[i];
    }
    table_deinit(&lanes);
}

static u32 step_of(const struct timeline *timeline, u64 time)
{
    return (u32)MIN((double)time / (double)timeline->span * timeline->steps, timeline->steps - 1);
}

static void spread(struct timeline *timeline, struct timeline_cell cell, u64 from, u64 to)
{
    u32 last = step_of(timeline, to);
    u64 given = 0;
    for (cell.key.step = step_of(timeline, from); cell.key.step <= last; cell.key.step++) {
        double reached =
            (double)timeline->span * (cell.key.step + 1) / timeline->steps - (double)from;
        u64 due = cell.key.step == last
                      ? cell.weight
                      : MIN((u64)((double)cell.weight * MAX(reached, 0) / (double)(to - from)),
                            cell.weight);
        if (due > given)
            table_get(&timeline->cells, cell.key)->weight += due - given;
        given = MAX(given, due);
    }
}

/* A wait's weight lies where its stretches do, and any other sample's at its time. */
static void place_moment(struct timeline *timeline, struct timeline_cell cell,
                         const struct profile *profile, const struct moment *moment, u64 start)
{
    struct stretches stretches = moment_stretches(profile, moment);
    u64 weight = cell.weight, passed = 0, given = 0;
    if (!stretches.count || !moment->period) {
        cell.key.step = step_of(timeline, moment->time - start);
        if (weight)
            table_get(&timeline->cells, cell.key)->weight += weight;
        return;
    }
    vec_each (stretch, &stretches) {
        passed += stretch->time;
        cell.weight = part_of(weight, passed, moment->period) - given;
        given += cell.weight;
        spread(timeline, cell, stretch->start - start, stretch->end - start);
    }
}

static void add_moments(struct timeline *timeline, const struct selection *selection,
                        const u32_vec *leaves, const u32 *events)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE u32 *lanes = xzalloc(profile->contexts.count + 1, sizeof(u32));
    u64 start = UINT64_MAX, end = 0;
    assign_lanes(timeline, selection, leaves, lanes);
    vec_each (moment, &profile->moments) {
        start = MIN(start, moment->time);
        end = MAX(end, moment->time);
    }
    vec_each (stretch, &profile->stretches) {
        start = MIN(start, stretch->start);
        end = MAX(end, stretch->end);
    }
    timeline->start = start;
    timeline->span = end > start ? end - start : 1;
    for (timeline->steps = MOST_STEPS;
         timeline->steps > 32 &&
         timeline->steps * SAMPLES_A_STEP > profile->moments.count + profile->stretches.count;)
        timeline->steps /= 2;
    vec_each (moment, &profile->moments) {
        u32 node = leaves->items[moment->entry],
            context = profile->entries.items[moment->entry].key.context;
        struct timeline_cell cell = {
            {events[profile->contexts.items[context].key.event], lanes[context], 0, node},
            selection_weight(selection, (struct weight){moment->period, 1})};
        if (node != NOT_SELECTED)
            place_moment(timeline, cell, profile, moment, start);
    }
}

/* Sets each of the recording's events' places in the timeline. */
static void add_events(struct timeline *timeline, const struct selection *selection,
                       const u32_vec *leaves, const char *name, u32 *places)
{
    size_t count = selection->events->events.count;
    AUTO_FREE struct weight *totals = xzalloc(count, sizeof(*totals));
    for (u32 i = 0; i < leaves->count; i++) {
        struct weight weight = selection->profile->entries.items[i].weight;
        if (leaves->items[i] != NOT_SELECTED)
            weight_add(&totals[selection_context(selection, i)->key.event],
                       (struct weight){selection_weight(selection, weight), weight.samples});
    }
    for (u32 i = 0; i < count; i++) {
        places[i] = (u32)timeline->events.count;
        if (weight_counts(totals[i]))
            vec_push(&timeline->events,
                     (struct timeline_event){name ? name : selection->events->events.items[i].name,
                                             selection_counted(selection, i),
                                             selection_unit(selection, i), totals[i]});
    }
}

static bool has_several_names(const struct profile *profile)
{
    vec_each (context, &profile->contexts)
        if (context->key.comm != profile->contexts.items[0].key.comm)
            return true;
    return false;
}

void timeline_add(struct timeline *timeline, const struct selection *selection, const char *name)
{
    AUTO_FREE u32 *events = xzalloc(selection->events->events.count, sizeof(u32));
    u32_vec leaves = {0};
    name_tree_add(&timeline->stacks, selection, !name && has_several_names(selection->profile),
                  &leaves);
    add_events(timeline, selection, &leaves, name, events);
    if (!name)
        add_moments(timeline, selection, &leaves, events);
    for (u32 i = 0; name && i < leaves.count; i++) {
        struct timeline_cell cell = {
            .key = {events[selection_context(selection, i)->key.event], 0, 0, leaves.items[i]}};
        if (cell.key.node != NOT_SELECTED)
            table_get(&timeline->cells, cell.key)->weight +=
                selection_weight(selection, selection->profile->entries.items[i].weight);
    }
    timeline->steps = MAX(timeline->steps, 1);
    vec_deinit(&leaves);
}

/* Of each node, with all below it: its shares of the events, added up. */
static double *shares_of(const struct timeline *timeline)
{
    const struct name_tree *stacks = &timeline->stacks;
    double *shares = xzalloc(stacks->nodes.count, sizeof(*shares));
    vec_each (cell, &timeline->cells)
        shares[cell->key.node] +=
            (double)cell->weight /
            (double)MAX(timeline->events.items[cell->key.event].total.period, 1);
    for (size_t i = stacks->nodes.count; i-- > 1;)
        shares[stacks->nodes.items[i].key.parent] += shares[i];
    return shares;
}

static u32 copy_node(struct name_tree *to, u32 parent, const struct name_tree *from, u32 node)
{
    const struct stack_name *name = &from->names.items[from->nodes.items[node].key.name];
    return name_tree_child(
        to, parent,
        name_tree_name(to, name->key.text, name->key.dso, (enum name_kind)name->key.kind));
}

void timeline_fold_stacks(struct timeline *timeline)
{
    AUTO_FREE double *shares = shares_of(timeline);
    struct timeline old = *timeline;
    struct name_tree *stacks = &timeline->stacks;
    /* Of a node that is kept, its copy; of any other, that of its nearest ancestor that is. */
    AUTO_FREE u32 *kept = xzalloc(old.stacks.nodes.count, sizeof(u32));
    double limit = timeline->folded_below = MAX(2 * timeline->folded_below, FIRST_FOLD);
    name_tree_init(stacks, old.stacks.naming);
    stacks->strings = old.stacks.strings; /* the lanes' names are among them */
    memset(&timeline->cells, 0, sizeof(timeline->cells));
    u32 gap = name_tree_name(stacks, SMALLER_CALLS, "", NAME_OF_GAP);
    for (u32 i = 1; i < old.stacks.nodes.count; i++) {
        u32 parent = kept[old.stacks.nodes.items[i].key.parent];
        kept[i] = shares[i] >= limit ? copy_node(stacks, parent, &old.stacks, i) : parent;
    }
    vec_each (cell, &old.cells) {
        u32 node = cell->key.node, above = kept[node];
        bool needs_gap = shares[old.stacks.nodes.items[node].key.parent] < limit &&
                         (!above || stacks->nodes.items[above].key.name != gap);
        cell->key.node =
            shares[node] >= limit
                ? above
                : copy_node(stacks, needs_gap ? name_tree_child(stacks, above, gap) : above,
                            &old.stacks, node);
        table_get(&timeline->cells, cell->key)->weight += cell->weight;
    }
    table_deinit(&old.cells);
    table_deinit(&old.stacks.names);
    table_deinit(&old.stacks.nodes);
}

void timeline_halve_steps(struct timeline *timeline)
{
    struct timeline old = *timeline;
    memset(&timeline->cells, 0, sizeof(timeline->cells));
    timeline->steps /= 2;
    vec_each (cell, &old.cells) {
        cell->key.step /= 2;
        table_get(&timeline->cells, cell->key)->weight += cell->weight;
    }
    table_deinit(&old.cells);
}

void timeline_init(struct timeline *timeline, enum naming naming)
{
    *timeline = (struct timeline){0};
    name_tree_init(&timeline->stacks, naming);
}

void timeline_deinit(struct timeline *timeline)
{
    name_tree_deinit(&timeline->stacks);
    vec_deinit(&timeline->events);
    vec_deinit(&timeline->lanes);
    table_deinit(&timeline->thread_lanes);
    table_deinit(&timeline->cells);
}
