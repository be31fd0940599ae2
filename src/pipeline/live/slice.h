/*
 * Bounds the intervals of a thread that switches very often. Neighbours within a short slice of
 * time become one for each state, so a wait keeps its place to within that, and totals stay exact.
 * A zeroed slice is empty.
 */
#pragma once

#include "base/clock.h"
#include "event/thread_time.h"

/* At each end of a range, a steady flood is then wrong by at most a quarter of this. */
#define SLICE_TIME (500 * MICROSECOND)
/* So few are kept as they are: merging would save next to nothing. */
#define SLICE_INTERVALS 4

struct slice {
    struct interval items[SLICE_INTERVALS]; /* once merged, by state, and some may have no time */
    size_t count;
    bool is_merged;
};

/* An empty slice has room for an interval of any length. */
bool slice_has_room(const struct slice *slice, const struct interval *next);
void slice_add(struct slice *slice, const struct interval *next);

static inline void slice_clear(struct slice *slice)
{
    slice->count = 0;
    slice->is_merged = false;
}
