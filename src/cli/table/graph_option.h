/* The value of report's -g, and the last words of top's --call-graph. */
#pragma once

#include "cli/table/answer.h"
#include "view/report/graph_text.h"

enum graph_wish {
    GRAPH_UNSAID,
    GRAPH_USUAL, /* with no words */
    GRAPH_DESCRIBED,
};

struct graph_request {
    enum graph_wish wish;
    struct graph_style style; /* if it is described */
    enum answer from_root;
    bool is_inverted;
};

option_setter set_graph, set_no_graph; /* struct graph_request */

/* Whether the command line has asked for one. */
bool graph_is_asked_for(const struct graph_request *request);
/* `has_children` is whether rows are ranked by them, and `percent_limit` is that of rows. */
struct graph_style graph_style_of(const struct graph_request *request, bool as_perf,
                                  bool has_children, double percent_limit);
