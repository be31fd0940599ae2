/*
 * Which allocations a thread samples.
 *
 * Each allocation costs its size plus the mean size, so that both bytes and counts come out well.
 * One is picked after each gap of cost, and stands for that gap; so the estimate has no bias, and
 * the sum of costs is exact. The gap grows while samples come faster than is cheap, and shrinks
 * again when they do not.
 *
 * Some allocations are always picked, stand for themselves, and cost nothing:
 * - large ones; at first all are large;
 * - one for each millisecond that has passed, so that a slow trickle after a burst is exact;
 * - the first sizeable ones of each caller, so that a rare site beside a busy one is exact.
 */
#pragma once

#include "next.h"

#define PICKER_SIZEABLE 4096

/* A zeroed one is ready. */
struct picker {
    u64 small; /* below this, an allocation is neither large nor sizeable, nor paid for by time */
    u64 tick;  /* the coarse clock, when it was last read */
    u64 surcharge;
    i64 left;
    u64 large, gap, credit;
    double stride, mean; /* allocations for each sample, less one; and their size */
    u64 last_time, seed;
};

double picker_weigh_slowly(struct picker *picker, u64 size, uintptr_t caller);

/* How many like it the allocation stands for: 0 if it is skipped. */
static inline double picker_weigh(struct picker *picker, u64 size, uintptr_t caller)
{
    i64 left = picker->left - (i64)(size + picker->surcharge);
    if (size >= picker->small || left <= 0 || next_time(CLOCK_MONOTONIC_COARSE) != picker->tick)
        return picker_weigh_slowly(picker, size, caller);
    picker->left = left;
    return 0;
}
