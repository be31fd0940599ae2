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

#include "base/util.h"

#define PICKER_SIZEABLE 4096
#define PICKER_SKIPS_A_READING 16

/* A zeroed one is ready. */
struct picker {
    u64 small; /* below this, an allocation is neither large nor sizeable, nor paid for by time */
    u64 busy;  /* a bit for the callers whose samples have stood for many */
    u64 surcharge, skips;
    i64 left;
    u64 large, gap, credit;
    u64 tick;            /* the coarse clock, when it was last read */
    double stride, mean; /* allocations for each sample, less one; and their size */
    double bytes;        /* all so far */
    u64 last_time, seed;
    u64 wait; /* of the last sample, for ferv to read an interpreter's frames */
};

static inline u64 picker_bit_of(uintptr_t caller)
{
    return BIT(caller % 64);
}

/* The usual case. Reading the clock costs as much as a malloc, so a busy caller seldom does. */
static inline bool picker_skips(struct picker *picker, u64 size, uintptr_t caller)
{
    i64 left = picker->left - (i64)(size + picker->surcharge);
    if (size >= picker->small || left <= 0 || !(picker->busy & picker_bit_of(caller)) ||
        !(++picker->skips % PICKER_SKIPS_A_READING))
        return false;
    picker->left = left;
    return true;
}

/* For any other allocation: how many like it the sample stands for, or 0 if it is skipped too. */
double picker_weigh(struct picker *picker, u64 size, uintptr_t caller);
/* The thread has waited ever since that call, so samples must be further apart to be cheap. */
void picker_note_wait(struct picker *picker);
