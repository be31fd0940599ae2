/*
 * A jitdump should be stamped by CLOCK_MONOTONIC, as samples are, but runtimes also use the CPU's
 * counter and other clocks, and do not all say so. The clock is the one on which its stamps fall
 * within the life of its process.
 */
#pragma once

#include "base/util.h"

enum jit_clock_kind {
    JIT_CLOCK_MONOTONIC,
    JIT_CLOCK_RAW,
    JIT_CLOCK_BOOT,
    JIT_CLOCK_REAL,
    JIT_CLOCK_TAI,
    JIT_CLOCK_COUNTER,
    JIT_CLOCK_COUNT,
};

/* All clocks at one moment; 0 for one that was not read. */
struct clock_readings {
    u64 values[JIT_CLOCK_COUNT];
};

struct clock_readings clock_readings_take(void);

/* What is known of the clocks. With nothing set, no stamp can be used. */
struct jit_timing {
    struct clock_readings before, after;
    u64 earliest, last_write, latest; /* on the samples' clock */
};

/* For samples that have CLOCK_MONOTONIC times, when nothing else is known. */
struct jit_timing jit_timing_of_monotonic(void);

/* Turns stamps into the samples' time. With no rate, it is of no use. */
struct jit_clock {
    u64 stamp, time;
    double rate;
};

struct jit_clock jit_clock_find(const struct jit_timing *timing, u64 first_stamp, u64 last_stamp,
                                bool is_counter);
u64 jit_clock_time(const struct jit_clock *clock, u64 stamp);
