/* The sampled blocks that are still allocated: a set of addresses that needs no lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRACKED_BUCKETS (1 << 18)
#define TRACKED_SLOTS 8

static uint8_t tracked_counts[TRACKED_BUCKETS];
static uintptr_t tracked_blocks[TRACKED_BUCKETS][TRACKED_SLOTS];

/* Neighbours stay neighbours, so that a run of frees reads few cache lines. */
static inline size_t tracked_bucket(uintptr_t block)
{
    return ((block >> 4) + (block >> 22) * 0x9e3779b1) % TRACKED_BUCKETS;
}

static inline bool tracked_swap(uintptr_t block, uintptr_t from, uintptr_t to)
{
    size_t bucket = tracked_bucket(block);
    for (uintptr_t *slot = tracked_blocks[bucket]; slot < tracked_blocks[bucket] + TRACKED_SLOTS;
         slot++) {
        uintptr_t expected = from;
        if (__atomic_load_n(slot, __ATOMIC_RELAXED) != from ||
            !__atomic_compare_exchange_n(slot, &expected, to, false, __ATOMIC_RELAXED,
                                         __ATOMIC_RELAXED))
            continue;
        __atomic_add_fetch(&tracked_counts[bucket], to ? 1 : UINT8_MAX, __ATOMIC_RELAXED);
        return true;
    }
    return false;
}

/* Returns false if there is no room. */
static inline bool tracked_add(void *block)
{
    return tracked_swap((uintptr_t)block, 0, (uintptr_t)block);
}

/* Returns whether it was there. */
static inline bool tracked_remove(void *block)
{
    return __atomic_load_n(&tracked_counts[tracked_bucket((uintptr_t)block)], __ATOMIC_RELAXED) &&
           block && tracked_swap((uintptr_t)block, (uintptr_t)block, 0);
}
