#include "binary/jit/jit_clock.h"

#include "base/clock.h"

/* 36 years: more than any machine has been up, and less than any date. */
#define LONGEST_UPTIME BIT(60)
#define READING_TRIES 3

static u64 read_counter(void)
{
    u64 ticks = 0;
#if defined(__x86_64__)
    ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
    return ticks;
}

/* The quickest of a few tries, as one may be interrupted. */
struct clock_readings clock_readings_take(void)
{
    static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME,
                                       CLOCK_REALTIME, CLOCK_TAI};
    struct clock_readings best = {0}, readings;
    u64 shortest = UINT64_MAX;
    for (int try = 0; try < READING_TRIES; try++) {
        for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
            readings.values[i] = clock_read(clocks[i]);
        readings.values[JIT_CLOCK_COUNTER] = read_counter();
        u64 spent = clock_now() - readings.values[JIT_CLOCK_MONOTONIC];
        best = spent < shortest ? readings : best;
        shortest = MIN(shortest, spent);
    }
    return best;
}

struct jit_timing jit_timing_of_monotonic(void)
{
    return (struct jit_timing){.before = {{1}}, .after = {{2}}, .latest = LONGEST_UPTIME};
}

/* May be negative. */
static double time_of(const struct jit_clock *clock, u64 stamp)
{
    return (double)clock->time + (double)(i64)(stamp - clock->stamp) * clock->rate;
}

u64 jit_clock_time(const struct jit_clock *clock, u64 stamp)
{
    if (clock->stamp == clock->time) /* a double would round it */
        return stamp;
    double time = time_of(clock, stamp);
    return stamp && time > 0 && time < (double)LONGEST_UPTIME ? (u64)time : 0;
}

static struct jit_clock clock_of_kind(const struct jit_timing *timing, size_t kind)
{
    const u64 *before = timing->before.values, *after = timing->after.values;
    u64 elapsed = after[JIT_CLOCK_MONOTONIC] - before[JIT_CLOCK_MONOTONIC];
    if (!before[kind] || after[kind] <= before[kind])
        return (struct jit_clock){0};
    return (struct jit_clock){before[kind], before[JIT_CLOCK_MONOTONIC],
                              (double)elapsed / (double)(after[kind] - before[kind])};
}

/* The date of the file's last write tells near clocks apart, but not every write changes it. */
struct jit_clock jit_clock_find(const struct jit_timing *timing, u64 first_stamp, u64 last_stamp,
                                bool is_counter)
{
    const u64 limits[] = {timing->last_write, timing->latest};
    for (size_t i = 0; last_stamp && i < ARRAY_SIZE(limits); i++) {
        for (size_t kind = is_counter ? JIT_CLOCK_COUNTER : 0; kind < JIT_CLOCK_COUNT; kind++) {
            struct jit_clock clock = clock_of_kind(timing, kind);
            if (clock.rate > 0 && time_of(&clock, first_stamp) >= (double)timing->earliest &&
                time_of(&clock, last_stamp) <= (double)limits[i])
                return clock;
        }
    }
    return (struct jit_clock){0};
}
