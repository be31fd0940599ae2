/* What the test programs share: functions that keep their frames, a CPU-time limit, and a meter. */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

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

/* On the exact CPU clock: setitimer counts in ticks, which a busy machine deals out unevenly. */
static inline void run_for(long milliseconds)
{
    struct itimerspec limit = {{0, 0}, {milliseconds / 1000, milliseconds % 1000 * 1000000}};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    timer_t timer;
    time_is_up = 0;
    signal(SIGPROF, on_timer);
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) != 0)
        abort();
    timer_settime(timer, 0, &limit, NULL);
}

static inline __attribute__((always_inline)) long nanoseconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Returns the thread's CPU time that it took. Inlined, so that its samples are the caller's. */
static inline __attribute__((always_inline)) long work_for(long nanoseconds)
{
    static volatile long sum;
    long start = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID), now = start;
    for (; now < start + nanoseconds; now = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID))
        for (int i = 0; i < 50000; i++)
            sum += i;
    return now - start;
}

#ifndef LIBRARY
/* Appends the CPU time, context switches and page faults to the file that OWN_USAGE names. */
static __attribute__((destructor, no_instrument_function)) void note_own_usage(void)
{
    const char *path = getenv("OWN_USAGE");
    FILE *file = path ? fopen(path, "a") : NULL;
    struct rusage usage;
    if (!file)
        return;
    getrusage(RUSAGE_SELF, &usage);
    fprintf(file, "%ld %ld %ld\n", nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID),
            usage.ru_nvcsw + usage.ru_nivcsw, usage.ru_minflt + usage.ru_majflt);
    fclose(file);
}
#endif

static inline long argument(int count, char **words, int index, long fallback)
{
    return index < count ? strtol(words[index], NULL, 10) : fallback;
}
