/*
 * Follows many paths of a call tree at once, up or down, and keeps together those that pass through
 * the same functions. Callers, callees and flame graphs are all made by dividing a branch.
 */
#pragma once

#include "analysis/stacks/call_tree.h"

struct tree_cursor {
    u32 node;
    u32 leaf; /* going down: the one node that it makes for, or TREE_NONE for all below */
    struct weight weight;
};

/* Paths that agree so far. A zeroed one is empty. */
struct tree_branch {
    u32 function;
    u32 key; /* see tree_key() */
    struct weight weight;
    VEC(struct tree_cursor) cursors;
};

typedef VEC(struct tree_branch) tree_branches;

/* A node whose own samples a walk down leaves out, with the sum of those up to and with it. */
struct left_out {
    u32 node;
    struct weight sum;
};

enum walk_direction {
    WALK_DOWN,
    WALK_UP,
    WALK_UP_FOLDING, /* a function that is met again takes up from its first place */
};

struct tree_walk {
    const struct call_tree *tree;
    enum walk_direction direction;

    VEC(struct left_out) left_out; /* in the tree's order */
    u32_vec slots;                 /* by key: its branch plus one, during a division */
};

void tree_walk_init(struct tree_walk *walk, const struct call_tree *tree,
                    enum walk_direction direction);
void tree_walk_deinit(struct tree_walk *walk);

void tree_branch_add(struct tree_branch *branch, struct tree_cursor cursor);
/* A cursor on all that lies below a node. */
struct tree_cursor tree_walk_subtree(const struct tree_walk *walk, u32 node);

/* These append branches, the heaviest first. The first sorts cursors by where they now are. */
void tree_walk_sort(struct tree_walk *walk, const struct tree_branch *mixed,
                    tree_branches *branches);
/* Takes each path one step on, and returns the weight of those that end here. */
struct weight tree_walk_divide(struct tree_walk *walk, const struct tree_branch *branch,
                               tree_branches *branches);

void tree_branches_deinit(tree_branches *branches);
