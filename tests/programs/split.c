/*
 * split KIB MS: `often` and `seldom` take turns of 20 to 50 ms to call the same work under KIB of
 * stack. Prints when each turn began, on the clock that samples use, and its CPU time.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "spin.h"

static volatile unsigned long sink;

static long now(void)
{
    return nanoseconds_on(CLOCK_MONOTONIC);
}

KEEP void hot(long until)
{
    while (now() < until)
        for (int i = 0; i < 20000; i++)
            sink++;
}

KEEP void descend(long kib, long until)
{
    char frame[1000];
    memset(frame, 1, sizeof(frame));
    if (kib)
        descend(kib - 1, until);
    else
        hot(until);
    __asm__ volatile("" ::"r"(frame) : "memory");
}

KEEP void often(long kib)
{
    descend(kib, now() + 48000000);
    NO_TAIL_CALL();
}

KEEP void seldom(long kib)
{
    descend(kib, now() + 21000000);
    NO_TAIL_CALL();
}

static void take_turn(void (*turn)(long), long kib, const char *name)
{
    long start = now(), used = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    turn(kib);
    printf("%ld %ld %s\n", start, nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - used, name);
}

int main(int count, char **words)
{
    long kib = argument(count, words, 1, 0);
    for (run_for(argument(count, words, 2, 1000)); !time_is_up;) {
        take_turn(often, kib, "often");
        take_turn(seldom, kib, "seldom");
    }
    return 0;
}
