/* The tree of callers or callees under a row of a report, which must have a call tree. */
#pragma once

#include "analysis/stacks/report.h"
#include "analysis/stacks/tree_walk.h"

struct graph_options {
    bool from_root;      /* perf's "caller" order: callers above callees */
    bool from_own_frame; /* start at the row's function, and not at what was inlined into it */
    bool folds_recursion;
    double row_limit;     /* percent of all, below which a row gets no tree */
    double limit;         /* percent of all, below which a branch is left out */
    double parent_limit;  /* the same as a percent of the branch above */
    size_t most_branches; /* under each node; 0 for all */
};

/* What a bare -g shows. */
#define GRAPH_OF_CALLERS                                                                           \
    ((struct graph_options){.from_own_frame = true,                                                \
                            .folds_recursion = true,                                               \
                            .row_limit = 0.5,                                                      \
                            .limit = 0.1,                                                          \
                            .parent_limit = 2})

/* A tree is its nodes in the order of printing: each is followed by its subtree, heaviest first. */
struct graph_node {
    u32 function;
    u32 key; /* see tree_key() */
    u32 depth;
    struct weight weight;
    struct weight ending; /* the part whose path ends here */
    u64 parent_period;
    bool is_last, has_siblings;
    bool is_tail_call; /* in some of these stacks, it had jumped to its callee and was restored */
};

typedef VEC(struct graph_node) graph_nodes;

/*
 * Sets up `walk`, and appends the branches that a row's graph starts with: of all its time if
 * `is_inclusive`, else of its own.
 */
void call_graph_start(struct report *report, const struct report_row *row,
                      const struct graph_options *options, bool is_inclusive,
                      struct tree_walk *walk, tree_branches *branches);

/* Replaces `nodes`. Rows that are ranked by Children get a tree of all their time. */
void call_graph_of(struct report *report, const struct report_row *row,
                   const struct graph_options *options, graph_nodes *nodes);
