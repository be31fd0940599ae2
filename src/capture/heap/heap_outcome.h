/* What a heap source knows at the end, besides its samples. */
#pragma once

#include <math.h>

#include "capture/heap/live_heap.h"
#include "capture/heap/omissions.h"
#include "event/heap.h"

/* How far a sum of samples may be from the truth. A zeroed one is exact. */
struct doubt {
    double variance;
    double unseen; /* as much as this could have gone without a single sample */
};

static inline void doubt_add(struct doubt *sum, struct doubt more)
{
    sum->variance += more.variance;
    sum->unseen = MAX(sum->unseen, more.unseen);
}

/* The truth is this near 19 times in 20, or more often. */
static inline u64 doubt_margin(struct doubt doubt)
{
    return (u64)ceil(sqrt(4 * doubt.variance + doubt.unseen * doubt.unseen));
}

/* Of all the samples of one stack. */
struct stack_doubts {
    u64 time; /* of the first of them, which no other sample shares */
    struct doubt of_event[HEAP_EVENT_COUNT];
};

struct heap_outcome {
    struct heap_history history;
    VEC(struct stack_doubts) doubts; /* by time */
    struct omissions omissions;
    string_vec warnings; /* the same in sentences */
};

static inline void heap_outcome_deinit(struct heap_outcome *outcome)
{
    vec_deinit(&outcome->doubts);
    omissions_deinit(&outcome->omissions);
    string_vec_deinit(&outcome->warnings);
}
