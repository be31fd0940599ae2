#include "picker.h"

#include "next.h"

#define CHEAP_PAUSE_NS 250000
#define PAUSE_PER_WAIT 5
/* Slow enough that a short burst still gets some thousands of samples. */
#define GROWTH 1.001
#define SHRINKAGE_A_PAUSE 0.002
#define MEAN_MEMORY 64
#define LARGEST_GAP 1e15
#define CREDIT_NS 1000000
#define MOST_CREDIT 64
#define CALLER_BITS 8

/* How many sizeable allocations were picked for being among their caller's first. */
static u8 firsts[1 << CALLER_BITS];

static u64 draw_gap(struct picker *picker)
{
    picker->seed = picker->seed * UINT64_C(6364136223846793005) + 1442695040888963407;
    double gap =
        2 * (picker->stride + 1) * picker->mean * (0.5 + (double)(picker->seed >> 11) / 0x1p53);
    return 1 + (u64)(gap < LARGEST_GAP ? gap : LARGEST_GAP);
}

static void adapt(struct picker *picker, u64 size, double stands_for)
{
    u64 now = next_time(CLOCK_MONOTONIC);
    double pauses = (double)(now - picker->last_time) /
                    (CHEAP_PAUSE_NS + PAUSE_PER_WAIT * (double)picker->wait);
    double stride = picker->stride + 1;
    picker->seed += picker->last_time ? 0 : now;
    picker->last_time = now;
    stride = pauses < 1 ? stride * GROWTH : stride / (1 + SHRINKAGE_A_PAUSE * pauses);
    picker->stride = stride > 1 ? stride - 1 : 0;
    picker->mean +=
        ((double)size + 1 - picker->mean) * stands_for / (stands_for + MEAN_MEMORY * stride);
    /* Larger blocks widen the gap no faster than more of them would. */
    picker->bytes += ((double)size + 1) * stands_for;
    if (picker->stride * picker->mean > (GROWTH - 1) * picker->bytes)
        picker->mean = MAX((GROWTH - 1) * picker->bytes / picker->stride, 1);
    double large = picker->stride * picker->mean;
    picker->large = (u64)(large < LARGEST_GAP ? large : LARGEST_GAP);
}

static bool is_among_first(u64 size, uintptr_t caller)
{
    /* All of C++ may share one caller, so the size tells sites apart too. */
    u64 key = caller * 64 + (u64)__builtin_clzll(size);
    u8 *count = &firsts[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CALLER_BITS)];
    u8 so_far = __atomic_load_n(count, __ATOMIC_RELAXED);
    if (so_far < UINT8_MAX)
        __atomic_store_n(count, so_far + 1, __ATOMIC_RELAXED);
    return so_far < UINT8_MAX;
}

static bool is_paid_by_time(struct picker *picker)
{
    u64 tick = next_time(CLOCK_MONOTONIC_COARSE);
    u64 earned = (tick - picker->tick + CREDIT_NS / 2) / CREDIT_NS;
    picker->credit = MIN(picker->credit + earned, MOST_CREDIT);
    picker->tick = tick;
    if (!picker->credit)
        return false;
    picker->credit--;
    return true;
}

/* Returns the cost that the allocation stands for, which is 0 unless it ends a gap. */
static u64 cover(struct picker *picker, u64 cost)
{
    u64 covered = 0;
    for (picker->left -= (i64)cost; picker->left <= 0; picker->left += (i64)picker->gap) {
        covered += picker->gap;
        picker->gap = draw_gap(picker);
    }
    return covered;
}

double picker_weigh(struct picker *picker, u64 size, uintptr_t caller)
{
    bool is_sure = is_paid_by_time(picker) || size >= picker->large ||
                   (size >= PICKER_SIZEABLE && is_among_first(size, caller));
    u64 cost = size + picker->surcharge;
    u64 covered = is_sure ? 0 : cover(picker, cost);
    if (!is_sure && !covered)
        return 0;
    double stands_for = is_sure ? 1 : (double)covered / (double)cost;
    adapt(picker, size, stands_for);
    /* A gap that was drawn for much larger allocations would hide the present ones for too long. */
    bool is_stale = !picker->gap || (double)picker->left > 16 * (picker->stride + 1) * picker->mean;
    if (is_stale)
        picker->left = (i64)(picker->gap = draw_gap(picker));
    if (is_stale || !is_sure)
        picker->surcharge = 1 + (u64)picker->mean;
    picker->busy = picker->stride ? picker->busy | (is_sure ? 0 : picker_bit_of(caller)) : 0;
    picker->small = picker->credit ? 0 : MIN(picker->large, PICKER_SIZEABLE);
    return stands_for;
}

void picker_note_wait(struct picker *picker)
{
    picker->wait = next_time(CLOCK_MONOTONIC) - picker->last_time;
}
