/* How the counts of one command differ from another's, and which differences are not noise. */
#pragma once

#include "analysis/counts/count_table.h"

/* The chance that all the intervals of a table hold the truth. */
#define COMPARISON_CONFIDENCE 0.99

struct change {
    const char *name, *unit;
    bool is_known, is_unsupported;
    double before, after;
    double margin; /* of their difference */
    bool is_real;
};

typedef VEC(struct change) change_list;

/* The tables are of the same events, and must outlive the list. The wall time comes first. */
void changes_between(change_list *changes, const struct count_table *before,
                     const struct count_table *after);
