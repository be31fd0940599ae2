/* A report's rows in the order of printing: flat, or with each key's rows under the key before. */
#pragma once

#include "analysis/stacks/report.h"

struct hierarchy_line {
    struct report *report; /* of its level, whose last key is the line's own */
    const struct report_row *row;
    size_t depth;
    bool is_leaf; /* it is a row of the report itself */
};

struct hierarchy {
    VEC(struct hierarchy_line) lines;
    size_t levels;

    /* Those above the report itself. */
    struct report_options options[MAX_SORT_KEYS];
    struct report reports[MAX_SORT_KEYS];
};

/* It must stay where it is, and the report must outlive it. `most_lines` is 0 for all. */
void hierarchy_init(struct hierarchy *hierarchy, struct report *report, bool is_nested,
                    size_t most_lines);
void hierarchy_deinit(struct hierarchy *hierarchy);
