/* Time, in nanoseconds. Samples are stamped with the same clock. */
#pragma once

#include <time.h>

#include "base/util.h"

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline u64 timespec_to_ns(struct timespec time)
{
    return (u64)time.tv_sec * SECOND + (u64)time.tv_nsec;
}

static inline struct timespec ns_to_timespec(u64 ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}

static inline double ns_to_seconds(u64 ns)
{
    return (double)ns / (double)SECOND;
}

static inline u64 clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_to_ns(now);
}

static inline u64 clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* For logic that a test must be able to run at times of its choosing. */
struct clock {
    u64 (*now)(void *context);
    void *context;
};

static inline u64 clock_read_system(UNUSED void *context)
{
    return clock_now();
}

#define SYSTEM_CLOCK ((struct clock){clock_read_system, NULL})

static inline u64 clock_time(const struct clock *clock)
{
    return clock->now(clock->context);
}

/* A time from clock_now() as the date that a file would carry. */
static inline u64 clock_to_date(u64 time)
{
    return clock_read(CLOCK_REALTIME) - clock_now() + time;
}
