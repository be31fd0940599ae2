/*
 * The tree of names of each context, laid out for questions about callers and callees. Nodes lie in
 * the order of a walk from the top, so a node's subtree is the run up to its `end`, and its weight
 * is one subtraction.
 */
#pragma once

#include "profile/profile.h"

#define TREE_NONE UINT32_MAX

struct tree_node {
    u32 parent; /* TREE_NONE for a root */
    u32 end;
    u32 function;         /* of a root, TREE_NONE */
    u32 frame;            /* one of those that it stands for; of a root, its context */
    u32 own_frame;        /* what its own samples are charged to */
    u32 outermost;        /* the highest node of its path that has the same function */
    bool is_tail_call;    /* as in `struct name_node` */
    struct weight before; /* the own samples of all earlier nodes */
};

/* What tells the branches of a graph apart. */
enum graph_key {
    GRAPH_BY_FUNCTION,
    GRAPH_BY_LINE,
    GRAPH_BY_ADDRESS,
};

struct tree_place {
    u32 same;   /* the first frame that the key does not tell from this one */
    u64 offset; /* in its real function */
};

struct call_tree {
    const struct symbolizer *symbolizer;
    VEC(struct tree_node) nodes; /* the last is only for its `before` */
    enum graph_key key;
    VEC(struct tree_place) places; /* by frame, unless that is GRAPH_BY_FUNCTION */
};

/* With `by_line`, calls from different places in a function stay apart. */
void call_tree_build(struct call_tree *tree, const struct profile *profile,
                     struct symbolizer *symbolizer, bool by_line);
/* For a tree that was built by line. Until then its key is the function. */
void call_tree_set_key(struct call_tree *tree, enum graph_key key);
void call_tree_deinit(struct call_tree *tree);

#define tree_each_root(root, tree)                                                                 \
    for (u32 root = 0; root + 1 < (tree)->nodes.count; root = (tree)->nodes.items[root].end)
#define tree_each_child(child, tree, node)                                                         \
    for (u32 child = (node) + 1; child < (tree)->nodes.items[node].end;                            \
         child = (tree)->nodes.items[child].end)

static inline struct weight tree_self(const struct call_tree *tree, u32 node)
{
    return weight_less(tree->nodes.items[node + 1].before, tree->nodes.items[node].before);
}

static inline struct weight tree_total(const struct call_tree *tree, u32 node)
{
    const struct tree_node *nodes = tree->nodes.items;
    return weight_less(nodes[nodes[node].end].before, nodes[node].before);
}

/* A small number, equal for the nodes that share a branch. */
static inline u32 tree_key(const struct call_tree *tree, u32 node)
{
    const struct tree_node *own = &tree->nodes.items[node];
    return tree->key ? tree->places.items[own->frame].same : own->function;
}

static inline const struct function *tree_function(const struct call_tree *tree, u32 node)
{
    return &tree->symbolizer->functions.items[tree->nodes.items[node].function];
}
