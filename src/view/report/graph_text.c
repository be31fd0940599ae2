#include "view/report/graph_text.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/printable.h"
#include "view/names.h"

#define MARGIN 12
#define STEP 11

struct printer {
    struct out *out;
    const struct graph_style *style;
    const struct report *report;
    const graph_nodes *nodes;
    size_t name_width;
};

void graph_place_put(buffer *line, const struct call_tree *tree, const struct graph_node *node,
                     bool has_full_path)
{
    const struct named_frame *frame = tree->key ? &tree->symbolizer->frames.items[node->key] : NULL;
    if (frame && frame->file)
        buffer_printf(line, "%s:%u", has_full_path ? frame->file : path_base(frame->file),
                      frame->line);
    else if (tree->key == GRAPH_BY_ADDRESS)
        buffer_printf(line, "+%" PRIu64, tree->places.items[node->key].offset);
}

static void put_name(const struct printer *printer, const struct graph_node *node)
{
    const struct report *report = printer->report;
    buffer *line = &printer->out->text;
    AUTO_BUFFER place = {0};
    function_name_put(line, &report->symbolizer->functions.items[node->function],
                      printer->name_width);
    graph_place_put(&place, report->tree, node, printer->style->shows_full_paths);
    if (!place.count)
        return;
    buffer_u8(line, ' ');
    printable_put(line, buffer_as_text(&place));
}

static void put_value(const struct printer *printer, struct weight weight, u64 whole)
{
    buffer *line = &printer->out->text;
    if (printer->style->value == GRAPH_PERCENT)
        buffer_printf(line, "%.2f%%", percent_of(weight.period, whole));
    else
        buffer_printf(line, "%" PRIu64,
                      printer->style->value == GRAPH_COUNT
                          ? weight.samples
                          : profile_in_units(printer->report->profile, weight));
}

static bool is_branch_start(const struct graph_node *node)
{
    return node->has_siblings || node->weight.period != node->parent_period;
}

/* A branch starts where the weight changes or divides; a plain run of calls is one block. */
static void print_tree(const struct printer *printer)
{
    struct out *out = printer->out;
    const struct graph_style *style = printer->style;
    const struct graph_node *first = printer->nodes->items;
    AUTO_BUFFER margin = {0};
    VEC(size_t) margin_at_depth = {0};
    buffer_fill(&margin, ' ', MARGIN);
    vec_push(&margin_at_depth, margin.count);
    if (style->omits_own_name && !is_branch_start(first)) {
        vec_push(&margin_at_depth, margin.count);
        first++;
    }
    for (const struct graph_node *node = first; node <= vec_last(printer->nodes); node++) {
        bool is_branch = is_branch_start(node);
        margin.count = margin_at_depth.items[node->depth];
        if (is_branch || node == first)
            out_line(out, "%.*s%-*s", (int)margin.count, margin.items,
                     is_branch && style->as_perf ? STEP : 1, "|");
        buffer_put(&out->text, margin.items, margin.count);
        if (is_branch) {
            buffer_text(&out->text, node->is_last ? " --" : "|--");
            put_value(printer, node->weight,
                      style->layout == GRAPH_FRACTAL ? node->parent_period
                                                     : printer->report->total.period);
            buffer_text(&out->text, "--");
            buffer_printf(&margin, "%-*s", STEP, node->is_last ? "" : "|");
        } else if (node == first) {
            buffer_text(&out->text, "---");
            buffer_text(&margin, "   ");
        }
        put_name(printer, node);
        buffer_text(&out->text, node->is_tail_call && !style->as_perf ? " (tail call)" : "");
        out_newline(out);
        margin_at_depth.count = node->depth + 1;
        vec_push(&margin_at_depth, margin.count);
    }
    out_newline(out);
    vec_deinit(&margin_at_depth);
}

/* A path ends at a node. Its other nodes are found by going back to each lesser depth. */
static void print_path(const struct printer *printer, const struct graph_node *end)
{
    struct out *out = printer->out;
    bool is_folded = printer->style->layout == GRAPH_FOLDED;
    AUTO_FREE size_t *back = xzalloc(end->depth + 1, sizeof(*back));
    const struct graph_node *node = end;
    for (u32 depth = end->depth + 1; depth--; back[depth] = (size_t)(end - node))
        while (node->depth != depth)
            node--;
    buffer_fill(&out->text, ' ', is_folded ? 0 : MARGIN - printer->style->as_perf);
    put_value(printer, end->ending, printer->report->total.period);
    for (u32 depth = 0; depth <= end->depth; depth++) {
        buffer_text(&out->text, !is_folded ? "\n                " : depth ? ";" : " ");
        size_t start = out->text.count;
        put_name(printer, end - back[depth]);
        for (size_t i = start; is_folded && i < out->text.count; i++)
            out->text.items[i] = out->text.items[i] == ';' ? ':' : out->text.items[i];
    }
    buffer_text(&out->text, is_folded ? "" : "\n");
    out_newline(out);
}

static int compare_endings(const void *left, const void *right)
{
    const struct graph_node *a = *(const struct graph_node *const *)left;
    const struct graph_node *b = *(const struct graph_node *const *)right;
    return a->ending.period != b->ending.period ? COMPARE(b->ending.period, a->ending.period)
                                                : COMPARE(a, b);
}

static void print_paths(const struct printer *printer)
{
    VEC(const struct graph_node *) ends = {0};
    vec_each (node, printer->nodes)
        if (weight_counts(node->ending) &&
            report_percent(printer->report, node->ending) >= printer->style->options.limit)
            vec_push(&ends, node);
    vec_sort(&ends, compare_endings);
    if (printer->style->path_limit)
        ends.count = MIN(ends.count, printer->style->path_limit);
    vec_each (end, &ends)
        print_path(printer, *end);
    vec_deinit(&ends);
}

void graph_print(struct out *out, const struct graph_style *style, const struct report *report,
                 const graph_nodes *nodes, size_t name_width)
{
    struct printer printer = {out, style, report, nodes,
                              style->layout == GRAPH_FOLDED ? SIZE_MAX : name_width};
    if (style->layout == GRAPH_FLAT || style->layout == GRAPH_FOLDED)
        print_paths(&printer);
    else if (nodes->count)
        print_tree(&printer);
}
