/* What a table of counts says about a program, each finding with its evidence. */
#pragma once

#include "analysis/counts/count_table.h"

enum finding_kind {
    FINDING_WAITING,
    FINDING_KERNEL,
    FINDING_MEMORY,
    FINDING_STALLS,
    FINDING_BRANCHES_HURT,
    FINDING_BRANCHES_BAD,
    FINDING_TOP_DOWN,
    FINDING_HEALTHY,
    FINDING_NO_COUNTERS,
};

struct finding {
    enum finding_kind kind;
    char *evidence;     /* a clause, such as "0.31 instructions a cycle" */
    const char *thesis; /* what it means, and what to do */
    const char *advice;
};

typedef VEC(struct finding) finding_list;

void findings_of_counts(finding_list *findings, const struct count_table *table);
void findings_deinit(finding_list *findings);
