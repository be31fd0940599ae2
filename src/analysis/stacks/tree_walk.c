#include "analysis/stacks/tree_walk.h"

void tree_branch_add(struct tree_branch *branch, struct tree_cursor cursor)
{
    if (!weight_counts(cursor.weight))
        return;
    vec_push(&branch->cursors, cursor);
    weight_add(&branch->weight, cursor.weight);
}

static struct weight left_out_before(const struct tree_walk *walk, u32 node)
{
    size_t count = node ? vec_count_up_to(&walk->left_out, node, node - 1) : 0;
    return count ? walk->left_out.items[count - 1].sum : (struct weight){0};
}

struct tree_cursor tree_walk_subtree(const struct tree_walk *walk, u32 node)
{
    struct weight left_out = weight_less(left_out_before(walk, walk->tree->nodes.items[node].end),
                                         left_out_before(walk, node));
    return (struct tree_cursor){node, TREE_NONE,
                                weight_less(tree_total(walk->tree, node), left_out)};
}

static void place(struct tree_walk *walk, tree_branches *branches, struct tree_cursor cursor)
{
    const struct tree_node *node = &walk->tree->nodes.items[cursor.node];
    if (node->function == TREE_NONE || !weight_counts(cursor.weight))
        return;
    u32 key = tree_key(walk->tree, cursor.node);
    if (walk->direction == WALK_UP_FOLDING)
        cursor.node = node->outermost;
    vec_extend_to(&walk->slots, (size_t)key + 1);
    u32 *slot = &walk->slots.items[key];
    if (!*slot) {
        vec_push(branches, (struct tree_branch){.function = node->function, .key = key});
        *slot = (u32)branches->count;
    }
    tree_branch_add(&branches->items[*slot - 1], cursor);
}

static int compare_branches(const void *left, const void *right)
{
    const struct tree_branch *a = left, *b = right;
    return a->weight.period != b->weight.period ? COMPARE(b->weight.period, a->weight.period)
                                                : COMPARE(a->key, b->key);
}

/* Returns the weight of the new branches. */
static struct weight finish(struct tree_walk *walk, tree_branches *branches, size_t first)
{
    struct weight sum = {0};
    for (size_t i = first; i < branches->count; i++) {
        walk->slots.items[branches->items[i].key] = 0;
        weight_add(&sum, branches->items[i].weight);
    }
    if (branches->count > first + 1)
        qsort(branches->items + first, branches->count - first, sizeof(*branches->items),
              compare_branches);
    return sum;
}

void tree_walk_sort(struct tree_walk *walk, const struct tree_branch *mixed,
                    tree_branches *branches)
{
    size_t first = branches->count;
    vec_each (cursor, &mixed->cursors)
        place(walk, branches, *cursor);
    finish(walk, branches, first);
}

static void step_down(struct tree_walk *walk, tree_branches *branches, struct tree_cursor cursor)
{
    if (cursor.leaf == cursor.node)
        return;
    tree_each_child (child, walk->tree, cursor.node) {
        if (cursor.leaf == TREE_NONE) {
            place(walk, branches, tree_walk_subtree(walk, child));
        } else if (cursor.leaf < walk->tree->nodes.items[child].end) {
            place(walk, branches, (struct tree_cursor){child, cursor.leaf, cursor.weight});
            return;
        }
    }
}

struct weight tree_walk_divide(struct tree_walk *walk, const struct tree_branch *branch,
                               tree_branches *branches)
{
    size_t first = branches->count;
    vec_each (cursor, &branch->cursors) {
        if (walk->direction == WALK_DOWN)
            step_down(walk, branches, *cursor);
        else
            place(walk, branches,
                  (struct tree_cursor){walk->tree->nodes.items[cursor->node].parent, TREE_NONE,
                                       cursor->weight});
    }
    return weight_less(branch->weight, finish(walk, branches, first));
}

void tree_branches_deinit(tree_branches *branches)
{
    vec_each (branch, branches)
        vec_deinit(&branch->cursors);
    vec_deinit(branches);
}

void tree_walk_init(struct tree_walk *walk, const struct call_tree *tree,
                    enum walk_direction direction)
{
    *walk = (struct tree_walk){.tree = tree, .direction = direction};
}

void tree_walk_deinit(struct tree_walk *walk)
{
    vec_deinit(&walk->left_out);
    vec_deinit(&walk->slots);
}
