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
/* Slices grow up to this while all threads together make more intervals a second than that. */
#define LONGEST_SLICE_TIME (32 * MILLISECOND)
#define MOST_INTERVALS_A_SECOND 20000
/* So few are kept as they are: merging would save next to nothing. */
#define SLICE_INTERVALS 4

struct slice {
    struct interval items[SLICE_INTERVALS]; /* once merged, by state, and some may have no time */
    size_t count;
    bool is_merged;
    u64 longest_blocked; /* of those that were merged */
};

/* The length for the next slices, if those of `length` made so many intervals in `elapsed`. */
u64 slice_next_length(u64 length, u64 intervals, u64 elapsed);

/*
 * Whether a turn on a CPU is far longer than its thread's last ones, as a slow request's is, and so
 * should not be merged. It keeps `*usual`, which starts at 0.
 */
bool slice_run_stands_out(u64 *usual, u64 time);

/* An empty slice has room for an interval of any length. */
bool slice_has_room(const struct slice *slice, const struct interval *next, u64 length);
void slice_add(struct slice *slice, const struct interval *next);

static inline void slice_clear(struct slice *slice)
{
    slice->count = slice->longest_blocked = 0;
    slice->is_merged = false;
}
