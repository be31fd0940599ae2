/* What the test programs share: functions that keep their frames, and a CPU-time limit. */
#pragma once

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#if defined(__clang__)
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

/* After a call, stops it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static volatile sig_atomic_t time_is_up;

static void on_timer(int number)
{
    time_is_up = number;
}

static inline void run_for(long milliseconds)
{
    struct itimerval timer = {{0, 0}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
    time_is_up = 0;
    signal(SIGPROF, on_timer);
    setitimer(ITIMER_PROF, &timer, NULL);
}

static inline long argument(int count, char **words, int index, long fallback)
{
    return index < count ? strtol(words[index], NULL, 10) : fallback;
}
