/* The sampled blocks that are still allocated: a set of addresses that needs no lock. */
#pragma once

#include "base/util.h"

#define TRACKED_BUCKETS (1 << 18)

extern u8 tracked_counts[TRACKED_BUCKETS];

/* Neighbours stay neighbours, so that a run of frees reads few cache lines. */
static inline size_t tracked_bucket(uintptr_t block)
{
    return ((block >> 4) + (block >> 22) * 0x9e3779b1) % TRACKED_BUCKETS;
}

static inline bool tracked_may_hold(uintptr_t block)
{
    return __atomic_load_n(&tracked_counts[tracked_bucket(block)], __ATOMIC_RELAXED);
}

/* Returns false if there is no room. */
bool tracked_add(uintptr_t block);
/* Returns whether it was there. */
bool tracked_remove(uintptr_t block);
