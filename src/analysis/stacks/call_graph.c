/* No graph is built whole: only the branches heavy enough to be shown are divided further. */
#include "analysis/stacks/call_graph.h"

struct start {
    const struct call_tree *tree;
    const struct graph_options *options;
    struct tree_walk *walk;
    struct tree_branch cursors;
};

static u32 top_of(const struct call_tree *tree, u32 node)
{
    while (tree->nodes.items[tree->nodes.items[node].parent].parent != TREE_NONE)
        node = tree->nodes.items[node].parent;
    return node;
}

/* A row's own samples show their whole stack, as in perf. */
static void add_own_samples(struct start *start, u32 leaf)
{
    const struct call_tree *tree = start->tree;
    struct tree_walk *walk = start->walk;
    struct weight self = tree_self(tree, leaf);
    struct left_out left_out = {leaf, walk->left_out.count ? vec_last(&walk->left_out)->sum
                                                           : (struct weight){0}};
    weight_add(&left_out.sum, self);
    vec_push(&walk->left_out, left_out);
    while (start->options->from_own_frame &&
           tree_function(tree, leaf)->key.kind == FUNCTION_INLINED)
        leaf = tree->nodes.items[leaf].parent;
    tree_branch_add(
        &start->cursors,
        (struct tree_cursor){walk->direction == WALK_DOWN ? top_of(tree, leaf) : leaf, leaf, self});
}

/* Callees are those of the row's outermost frame in a stack, and callers of its innermost. */
static void add_frames(struct start *start, const u32_vec *nodes)
{
    VEC(struct tree_cursor) around = {0};
    for (size_t i = 0; i <= nodes->count; i++) {
        u32 node = i < nodes->count ? nodes->items[i] : TREE_NONE;
        while (around.count && start->tree->nodes.items[vec_last(&around)->node].end <= node)
            tree_branch_add(&start->cursors, around.items[--around.count]);
        if (node == TREE_NONE || (around.count && start->walk->direction == WALK_DOWN))
            continue;
        struct tree_cursor cursor = tree_walk_subtree(start->walk, node);
        if (around.count)
            vec_last(&around)->weight = weight_less(vec_last(&around)->weight, cursor.weight);
        vec_push(&around, cursor);
    }
    vec_deinit(&around);
}

void call_graph_start(struct report *report, const struct report_row *row,
                      const struct graph_options *options, bool is_inclusive,
                      struct tree_walk *walk, tree_branches *branches)
{
    enum walk_direction up = options->folds_recursion ? WALK_UP_FOLDING : WALK_UP;
    tree_walk_init(walk, report->tree, options->from_root ? WALK_DOWN : up);
    struct start start = {.tree = report->tree, .options = options, .walk = walk};
    u32_vec nodes = {0};
    if (!is_inclusive || !options->from_own_frame)
        report_nodes_of(report, row, true, &nodes);
    vec_each (leaf, &nodes)
        add_own_samples(&start, *leaf);
    if (is_inclusive) {
        report_nodes_of(report, row, false, &nodes);
        add_frames(&start, &nodes);
    }
    tree_walk_sort(walk, &start.cursors, branches);
    vec_deinit(&start.cursors.cursors);
    vec_deinit(&nodes);
}

struct open_branch {
    struct tree_branch branch;
    struct graph_node node;
};

typedef VEC(struct open_branch) open_branches;

static bool has_tail_call(const struct call_tree *tree, const struct tree_branch *branch)
{
    vec_each (cursor, &branch->cursors)
        if (tree->nodes.items[cursor->node].is_tail_call)
            return true;
    return false;
}

/* Takes the branches, and pushes those to be shown so that the heaviest comes off first. */
static void push_shown(open_branches *open, tree_branches *branches, const struct report *report,
                       const struct graph_options *options, struct graph_node like)
{
    size_t shown = 0;
    vec_each (branch, branches)
        shown += report_percent(report, branch->weight) >= options->limit &&
                 percent_of(branch->weight.period, like.parent_period) >= options->parent_limit;
    if (options->most_branches)
        shown = MIN(shown, options->most_branches);
    while (branches->count) {
        struct tree_branch branch = branches->items[--branches->count];
        like.function = branch.function;
        like.key = branch.key;
        like.weight = branch.weight;
        like.is_tail_call = branches->count < shown && has_tail_call(report->tree, &branch);
        like.is_last = branches->count + 1 == shown;
        like.has_siblings = shown > 1;
        if (branches->count < shown)
            vec_push(open, (struct open_branch){branch, like});
        else
            vec_deinit(&branch.cursors);
    }
}

void call_graph_of(struct report *report, const struct report_row *row,
                   const struct graph_options *options, graph_nodes *nodes)
{
    struct weight rank = report_rank_of(report, row);
    nodes->count = 0;
    if (!rank.period || report_percent(report, rank) < options->row_limit)
        return;
    struct tree_walk walk;
    tree_branches branches = {0};
    open_branches open = {0};
    call_graph_start(report, row, options, report->options->ranks_by_children, &walk, &branches);
    push_shown(&open, &branches, report, options,
               (struct graph_node){.parent_period = rank.period});
    while (open.count) {
        struct open_branch next = open.items[--open.count];
        next.node.ending = tree_walk_divide(&walk, &next.branch, &branches);
        vec_deinit(&next.branch.cursors);
        vec_push(nodes, next.node);
        push_shown(&open, &branches, report, options,
                   (struct graph_node){.depth = next.node.depth + 1,
                                       .parent_period = next.node.weight.period});
    }
    vec_deinit(&open);
    vec_deinit(&branches);
    tree_walk_deinit(&walk);
}
