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
};

/* `name_width` is the most that a name may take. */
void graph_print(struct out *out, const struct graph_style *style, const struct report *report,
                 const graph_nodes *nodes, size_t name_width);
