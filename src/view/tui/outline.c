#include "view/tui/outline.h"

/* Percentages of the row: what "expand all" goes into. */
#define WORTH_OPENING 5.0

/* The row's own function starts every branch, so what is wanted lies one step on. Sets up `walk`.
 */
static u64 divide_row(struct outline *outline, const struct report_row *row, struct tree_walk *walk,
                      tree_branches *branches)
{
    struct report *report = outline->report;
    struct graph_options options = {
        .from_root = outline->shows_callees, .from_own_frame = true, .folds_recursion = true};
    bool is_inclusive =
        outline->shows_callees || report->options->ranks_by_children || !row->self.samples;
    tree_branches starts = {0};
    struct tree_branch all = {0};
    call_graph_start(report, row, &options, is_inclusive, walk, &starts);
    vec_each (start, &starts)
        vec_each (cursor, &start->cursors)
            tree_branch_add(&all, *cursor);
    tree_walk_divide(walk, &all, branches);
    tree_branches_deinit(&starts);
    vec_deinit(&all.cursors);
    return all.weight.period;
}

void outline_open(struct outline *outline, size_t index, bool deeply)
{
    struct outline_line *line = &outline->lines.items[index];
    struct tree_walk walk;
    tree_branches branches = {0};
    struct outline_line below = {
        .row = line->row, .depth = line->depth + 1, .parent_period = line->branch.weight.period};
    line->opens_when_seen = false;
    if (line->is_open)
        return;
    if (line->depth) {
        tree_walk_init(&walk, outline->report->tree,
                       outline->shows_callees ? WALK_DOWN : WALK_UP_FOLDING);
        tree_walk_divide(&walk, &line->branch, &branches);
    } else {
        below.parent_period = divide_row(outline, line->row, &walk, &branches);
    }
    line->is_open = branches.count;
    line->is_end = !branches.count;
    below.indent =
        line->indent +
        (branches.count > 1 || (line->depth && line->branch.weight.period != line->parent_period));
    u64 row_period = outline->shows_callees ? line->row->children.period
                                            : report_rank_of(outline->report, line->row).period;
    size_t after = outline->lines.count - index - 1;
    vec_extend_to(&outline->lines, outline->lines.count + branches.count);
    line = &outline->lines.items[index + 1];
    memmove(line + branches.count, line, after * sizeof(*line));
    vec_each (branch, &branches) {
        below.branch = *branch;
        below.opens_when_seen =
            branches.count == 1 ||
            (deeply && percent_of(branch->weight.period, row_period) >= WORTH_OPENING);
        *line++ = below;
    }
    vec_deinit(&branches);
    tree_walk_deinit(&walk);
}

void outline_close(struct outline *outline, size_t index)
{
    struct outline_line *lines = outline->lines.items;
    size_t end = index + 1;
    for (; end < outline->lines.count && lines[end].depth > lines[index].depth; end++)
        vec_deinit(&lines[end].branch.cursors);
    vec_remove(&outline->lines, index + 1, end - index - 1);
    lines[index].is_open = lines[index].opens_when_seen = false;
}

void outline_init(struct outline *outline, struct report *report, bool shows_callees)
{
    *outline = (struct outline){.report = report, .shows_callees = shows_callees};
}

void outline_add_row(struct outline *outline, const struct report_row *row)
{
    vec_push(&outline->lines, (struct outline_line){.row = row});
}

void outline_deinit(struct outline *outline)
{
    vec_each (line, &outline->lines)
        vec_deinit(&line->branch.cursors);
    vec_deinit(&outline->lines);
}
