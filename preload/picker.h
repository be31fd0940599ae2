/*
 * Which allocations a thread samples.
 *
 * Each allocation costs its size plus the mean size, so that both bytes and counts come out well.
 * One is picked after each gap of cost, and stands for that gap; so the estimate has no bias, and
 * the sum of costs is exact. A large allocation is always picked, and stands for itself. At first
 * all are large. The gap grows while samples come faster than is cheap, and shrinks again when they
 * do not.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready. */
struct picker {
    uint64_t large, surcharge;
    int64_t left;
    uint64_t gap;
    double stride, mean; /* allocations for each sample, less one; and their size */
    uint64_t last_time, seed;
};

static inline bool picker_skips(struct picker *picker, uint64_t size)
{
    return size < picker->large && (picker->left -= (int64_t)(size + picker->surcharge)) > 0;
}

/* For an allocation that was not skipped: how many like it the sample stands for. */
double picker_take(struct picker *picker, uint64_t size);
