/*
 * No tree is built whole. A row's paths are sorted into groups by their next function, and only
 * the groups heavy enough to be shown are divided further.
 */
#include "analysis/call_graph.h"

#define PATH_ENDED UINT32_MAX
#define FEW_CHILDREN 6

struct gathering {
    struct call_graphs *graphs;
    struct report *report;
    u32_vec frames;
    VEC(const struct report_row *) rows; /* one for each frame */
};

static bool gets_tree(const struct call_graphs *graphs, const struct report_row *row)
{
    const struct report *report = graphs->report;
    return row && report_rank_of(report, row).period &&
           report_percent(report, report_rank_of(report, row)) >=
               MAX(graphs->options.row_limit, report->options->percent_limit);
}

/* A function that is met again takes up from its first place, so a cycle is shown once. */
static void add_folded(u32_vec *functions, size_t start, u32 function)
{
    for (size_t i = start; i < functions->count; i++) {
        if (functions->items[i] == function) {
            functions->count = i + 1;
            return;
        }
    }
    vec_push(functions, function);
}

/* Adds the frames from `low` up as a new path, and returns a span of all of it. */
static struct graph_span add_path(struct gathering *gathering, size_t low, struct weight weight)
{
    struct call_graphs *graphs = gathering->graphs;
    size_t start = graphs->functions.count;
    for (size_t i = low; i < gathering->frames.count; i++) {
        u32 function =
            gathering->report->symbolizer->frames.items[gathering->frames.items[i]].function;
        if (graphs->options.folds_recursion)
            add_folded(&graphs->functions, start, function);
        else
            vec_push(&graphs->functions, function);
    }
    vec_push(&graphs->paths, (struct graph_path){start, weight});
    return (struct graph_span){(u32)graphs->paths.count - 1, 0,
                               (u32)(graphs->functions.count - start)};
}

static graph_spans *spans_of(struct gathering *gathering, const struct report_row *row)
{
    return &gathering->graphs->by_row.items[table_id(&gathering->report->rows, row)];
}

/* Under a row go the callers of its innermost frame, or else the callees of its outermost. */
static void add_inclusive_spans(struct gathering *gathering, struct graph_span whole,
                                struct weight weight)
{
    const struct graph_options *options = &gathering->graphs->options;
    size_t count = gathering->frames.count;
    for (size_t step = 0; step < count; step++) {
        u32 at = (u32)(options->from_root ? count - 1 - step : step);
        const struct report_row *row = gathering->rows.items[at];
        graph_spans *spans = row ? spans_of(gathering, row) : NULL;
        if (!spans || (spans->count && vec_last(spans)->path >= whole.path))
            continue;
        if (options->folds_recursion)
            vec_push(spans, add_path(gathering, at, weight));
        else
            vec_push(spans, (struct graph_span){whole.path, options->from_root ? 0 : at,
                                                options->from_root ? at + 1 : whole.high});
    }
}

static const struct report_row *row_with_tree(struct gathering *gathering,
                                              const struct profile_entry *entry, u32 frame)
{
    const struct report_row *row = report_row_of(gathering->report, entry, frame);
    return gets_tree(gathering->graphs, row) ? row : NULL;
}

static void add_entry(struct gathering *gathering, const struct profile_entry *entry)
{
    struct report *report = gathering->report;
    struct location_names own = symbolizer_name(report->symbolizer, entry->key.location);
    const struct report_row *row = row_with_tree(gathering, entry, names_own_frame(own));
    bool is_inclusive = report->options->ranks_by_children;
    if (!row && !is_inclusive)
        return;
    profile_expand(report->profile, report->symbolizer, entry, &gathering->frames);
    size_t low = gathering->graphs->options.from_own_frame && !is_inclusive ? own.count - 1 : 0;
    struct graph_span whole = add_path(gathering, low, entry->weight);
    /* A row's own samples show their whole stack, as in perf, unless only its callers are wanted.
     */
    if (row && !(is_inclusive && gathering->graphs->options.from_own_frame))
        vec_push(spans_of(gathering, row), whole);
    if (!is_inclusive)
        return;
    gathering->rows.count = 0;
    vec_each (frame, &gathering->frames)
        vec_push(&gathering->rows, row_with_tree(gathering, entry, *frame));
    add_inclusive_spans(gathering, whole, entry->weight);
}

void call_graphs_init(struct call_graphs *graphs, struct report *report,
                      const struct graph_options *options)
{
    *graphs = (struct call_graphs){.report = report, .options = *options};
    struct gathering gathering = {.graphs = graphs, .report = report};
    vec_extend_to(&graphs->by_row, report->rows.count);
    vec_each (entry, &report->profile->entries)
        if (report_includes(report, entry))
            add_entry(&gathering, entry);
    vec_deinit(&gathering.frames);
    vec_deinit(&gathering.rows);
}

/* Spans that agree so far, and are to become a node. */
struct branch_group {
    struct graph_span *spans;
    size_t count;
    struct graph_node node;
};

typedef VEC(struct branch_group) branch_groups;

static u32 next_function(const struct call_graphs *graphs, const struct graph_span *span)
{
    if (span->low == span->high)
        return PATH_ENDED;
    size_t start = graphs->paths.items[span->path].start;
    return graphs->functions
        .items[start + (graphs->options.from_root ? span->high - 1 : span->low)];
}

/* Lightest first, as groups are taken from the end. */
static int compare_groups(const void *left, const void *right)
{
    const struct graph_node *a = &((const struct branch_group *)left)->node;
    const struct graph_node *b = &((const struct branch_group *)right)->node;
    return a->weight.period != b->weight.period ? COMPARE(a->weight.period, b->weight.period)
                                                : COMPARE(b->function, a->function);
}

static int compare_spans(const void *left, const void *right, void *graphs)
{
    return COMPARE(next_function(graphs, left), next_function(graphs, right));
}

/* Brings the spans that go on as the first one does to the front. */
static size_t gather_alike(const struct call_graphs *graphs, struct graph_span *spans, size_t count)
{
    u32 function = next_function(graphs, spans);
    size_t alike = 1;
    for (size_t i = 1; i < count; i++) {
        if (next_function(graphs, &spans[i]) != function)
            continue;
        struct graph_span displaced = spans[alike];
        spans[alike++] = spans[i];
        spans[i] = displaced;
    }
    return alike;
}

static struct branch_group take_group(const struct call_graphs *graphs, struct graph_span *spans,
                                      size_t count)
{
    struct branch_group group = {spans, 0, {.function = next_function(graphs, spans)}};
    for (; group.count < count && next_function(graphs, &spans[group.count]) == group.node.function;
         group.count++) {
        struct graph_span *span = &spans[group.count];
        weight_add(&group.node.weight, graphs->paths.items[span->path].weight);
        if (group.node.function == PATH_ENDED)
            continue;
        if (graphs->options.from_root)
            span->high--;
        else
            span->low++;
    }
    return group;
}

/* Pushes the parent's children, and returns the weight of the paths that end at it. */
static struct weight divide(struct call_graphs *graphs, struct branch_group parent, u32 depth,
                            branch_groups *open)
{
    struct weight ending = {0};
    size_t first = open->count;
    for (size_t done = 0, groups = 0; done < parent.count; groups++) {
        struct graph_span *rest = parent.spans + done;
        size_t left = parent.count - done;
        /* Most nodes have a few children, and a pass for each is quicker than a sort. */
        if (groups == FEW_CHILDREN)
            qsort_r(rest, left, sizeof(*rest), compare_spans, graphs);
        struct branch_group group = take_group(
            graphs, rest, groups < FEW_CHILDREN ? gather_alike(graphs, rest, left) : left);
        done += group.count;
        group.node.depth = depth;
        group.node.parent_period = parent.node.weight.period;
        if (group.node.function == PATH_ENDED)
            ending = group.node.weight;
        else if (report_percent(graphs->report, group.node.weight) >= graphs->options.limit &&
                 percent_of(group.node.weight.period, group.node.parent_period) >=
                     graphs->options.parent_limit)
            vec_push(open, group);
    }
    size_t count = open->count - first;
    if (count)
        qsort(open->items + first, count, sizeof(*open->items), compare_groups);
    for (size_t i = 0; i < count; i++) {
        open->items[first + i].node.is_last = i == 0;
        open->items[first + i].node.has_siblings = count > 1;
    }
    return ending;
}

void call_graphs_tree(struct call_graphs *graphs, const struct report_row *row, graph_nodes *nodes)
{
    graph_spans *spans = &graphs->by_row.items[table_id(&graphs->report->rows, row)];
    struct branch_group all = {
        spans->items, spans->count, {.weight = report_rank_of(graphs->report, row)}};
    branch_groups open = {0};
    nodes->count = 0;
    divide(graphs, all, 0, &open);
    while (open.count) {
        struct branch_group group = open.items[--open.count];
        group.node.ending = divide(graphs, group, group.node.depth + 1, &open);
        vec_push(nodes, group.node);
    }
    vec_deinit(&open);
    vec_deinit(spans);
}

void call_graphs_deinit(struct call_graphs *graphs)
{
    vec_each (spans, &graphs->by_row)
        vec_deinit(spans);
    vec_deinit(&graphs->by_row);
    vec_deinit(&graphs->functions);
    vec_deinit(&graphs->paths);
}
