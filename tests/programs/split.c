/*
 * split KIB MS: `often` and `seldom` take turns of 20 to 50 ms to call the same work under KIB of
 * stack. Prints when each turn began, on the clock that samples use.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "spin.h"

static volatile unsigned long sink;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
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

int main(int count, char **words)
{
    long kib = argument(count, words, 1, 0);
    for (run_for(argument(count, words, 2, 1000)); !time_is_up;) {
        printf("%ld often\n", now());
        often(kib);
        printf("%ld seldom\n", now());
        seldom(kib);
    }
    return 0;
}
