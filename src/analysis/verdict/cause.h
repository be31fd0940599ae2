/* The one thing that a verdict blames, what removing it would save, and who waits for it. */
#pragma once

#include "analysis/causes/culprit.h"
#include "analysis/causes/inquiry.h"
#include "analysis/verdict/verdict.h"

#define CAUSE_ROWS 4
#define CAUSE_VICTIMS 3

struct victim {
    const struct place *place;
    double time; /* the part of its waits that the cause has */
};

struct cause {
    bool is_found;
    culprit_list rows; /* the cause first, if it is found, and then the rest by their time */
    double whole;      /* what their times are parts of */
    double saving;     /* in nanoseconds; negative if there is no estimate */
    bool is_inferred;
    bool is_in_callees; /* much of its work is that of other functions of the user's */
    bool has_other_callers;
    bool is_in_child; /* its command line is not the target's own */
    VEC(struct victim) victims;
    const struct place *lock; /* the one that is waited for longest, if that is the verdict */
    char *lock_name;          /* may be NULL */
    u32 runs;                 /* of the cause's program, where no one command stands out */
    double runs_time;
};

void cause_find(struct cause *cause, struct inquiry *inquiry, const struct recording *recording,
                const struct evidence *evidence, enum bound bound);
void cause_deinit(struct cause *cause);
