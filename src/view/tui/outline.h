/* A report's rows as lines that open to show callers or callees. A line opens when it is asked to.
 */
#pragma once

#include "analysis/stacks/call_graph.h"

struct outline_line {
    const struct report_row *row;
    u32 depth;  /* 0 for the row itself */
    u32 indent; /* a plain run of calls does not move right */
    struct tree_branch branch;
    u64 parent_period;
    bool is_open, is_end;
    bool opens_when_seen;
};

struct outline {
    struct report *report;
    bool shows_callees;
    VEC(struct outline_line) lines;
};

/* It starts with no lines. The report must outlive it. */
void outline_init(struct outline *outline, struct report *report, bool shows_callees);
void outline_deinit(struct outline *outline);

void outline_add_row(struct outline *outline, const struct report_row *row);
/* Also opens the lines below for as long as there is only one; or with `deeply`, the heavy ones. */
void outline_open(struct outline *outline, size_t index, bool deeply);
void outline_close(struct outline *outline, size_t index);
