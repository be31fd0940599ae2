/*
 * ferv works by CLOCK_MONOTONIC. For a recording on another clock, each time is shifted as it is
 * written. The two drift apart, so the shift is measured again and again; but a time that has
 * passed always keeps its result, as names are found by times that must be equal.
 */
#pragma once

#include "base/clock.h"
#include "event/record.h"

struct clock_step {
    u64 from;   /* on CLOCK_MONOTONIC */
    u64 offset; /* modulo 2^64 */
    u64 least;  /* so that no time comes out before an earlier one */
};

/* A zeroed one changes nothing. */
struct clock_shift {
    VEC(struct clock_step) steps;
    interval_vec intervals;
    struct interval_list list;
};

void clock_shift_deinit(struct clock_shift *shift);

/* No time from `now` on may have been shifted yet. */
void clock_shift_add_reading(struct clock_shift *shift, u64 now, u64 on_other_clock);
void clock_shift_measure(struct clock_shift *shift, clockid_t clock);

/* `shift` may be NULL. 0 stands for no time, and stays. */
u64 clock_shift_time(const struct clock_shift *shift, u64 time);
/* Its intervals then last until the next call. */
void clock_shift_record(struct clock_shift *shift, struct record *record);
