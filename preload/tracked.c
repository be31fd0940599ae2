#include "tracked.h"

#define TRACKED_SLOTS 8

u8 tracked_counts[TRACKED_BUCKETS];
/* Inverted, or a leak checker or a conservative collector would take the blocks to be in use. */
static uintptr_t tracked_blocks[TRACKED_BUCKETS][TRACKED_SLOTS];

static bool tracked_swap(size_t bucket, uintptr_t from, uintptr_t to)
{
    array_each (slot, tracked_blocks[bucket]) {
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

bool tracked_add(uintptr_t block)
{
    return tracked_swap(tracked_bucket(block), 0, ~block);
}

bool tracked_remove(uintptr_t block)
{
    return tracked_swap(tracked_bucket(block), ~block, 0);
}
