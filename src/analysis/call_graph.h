/* The tree of callers or callees under each row of a report. */
#pragma once

#include "analysis/report.h"

struct graph_options {
    bool from_root;      /* perf's "caller" order: callers above callees */
    bool from_own_frame; /* leave out what was inlined into the row's function */
    bool folds_recursion;
    double row_limit;    /* percent of all, below which a row gets no tree */
    double limit;        /* percent of all, below which a branch is left out */
    double parent_limit; /* the same as a percent of the branch above */
};

/* A tree is its nodes in the order of printing: each is followed by its subtree, heaviest first. */
struct graph_node {
    u32 function;
    u32 depth;
    struct weight weight;
    struct weight ending; /* the part whose path ends here */
    u64 parent_period;
    bool is_last, has_siblings;
};

typedef VEC(struct graph_node) graph_nodes;

/* A stack's functions from the leaf up, in `call_graphs.functions`. */
struct graph_path {
    size_t start;
    struct weight weight;
};

struct graph_span {
    u32 path;
    u32 low, high; /* the part of the path that belongs under a row */
};

typedef VEC(struct graph_span) graph_spans;

struct call_graphs {
    const struct report *report;
    struct graph_options options;
    u32_vec functions;
    VEC(struct graph_path) paths;
    VEC(graph_spans) by_row;
};

/* Rows that are ranked by Children get a tree of all their time, others of their own. */
void call_graphs_init(struct call_graphs *graphs, struct report *report,
                      const struct graph_options *options);
/* Replaces `nodes`. Each row can be asked for once. */
void call_graphs_tree(struct call_graphs *graphs, const struct report_row *row, graph_nodes *nodes);
void call_graphs_deinit(struct call_graphs *graphs);
