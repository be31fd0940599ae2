/* A row's call graph as text, in perf's four layouts. */
#pragma once

#include "analysis/stacks/call_graph.h"
#include "base/out.h"

enum graph_layout {
    GRAPH_NONE,
    GRAPH_TREE,    /* shares of all */
    GRAPH_FRACTAL, /* shares of the branch above */
    GRAPH_FLAT,
    GRAPH_FOLDED,
};

enum graph_value {
    GRAPH_PERCENT,
    GRAPH_PERIOD,
    GRAPH_COUNT,
};

struct graph_style {
    enum graph_layout layout;
    enum graph_value value;
    struct graph_options options;
    size_t path_limit; /* for flat and folded; 0 for all */
    enum graph_key key;
    bool shows_full_paths;
    bool as_perf;        /* to the last blank */
    bool omits_own_name; /* a tree that starts with its row's function does not repeat it */
};

/* Where a node of a graph by line or address is, such as "w.c:12" or "+26". May be nothing. */
void graph_place_put(buffer *line, const struct call_tree *tree, const struct graph_node *node,
                     bool has_full_path);

/* `name_width` is the most that a name may take. */
void graph_print(struct out *out, const struct graph_style *style, const struct report *report,
                 const graph_nodes *nodes, size_t name_width);
