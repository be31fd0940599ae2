/*
 * restless MICROSECONDS MS: two callers of the same shape take turns to call one function with a
 * frame of 300 KB, under which each has its own leaf. A turn of 0 gives the first all the time.
 */
#include <string.h>

#include "spin.h"

static volatile unsigned long sink;

#define LEAF(name)                                                                                 \
    KEEP void name(long until)                                                                     \
    {                                                                                              \
        while (!time_is_up && (!until || nanoseconds_on(CLOCK_MONOTONIC) < until))                 \
            for (int i = 0; i < 2000; i++)                                                         \
                sink++;                                                                            \
    }

LEAF(left_leaf)
LEAF(right_leaf)

KEEP void large(void (*leaf)(long), long turn)
{
    char frame[300 << 10];
    if (!sink)
        memset(frame, 1, sizeof(frame));
    leaf(turn ? nanoseconds_on(CLOCK_MONOTONIC) + turn : 0);
    __asm__ volatile("" ::"r"(frame) : "memory");
}

KEEP void left(long turn)
{
    large(left_leaf, turn);
    NO_TAIL_CALL();
}

#ifndef ALONE
KEEP void right(long turn)
{
    large(right_leaf, turn);
    NO_TAIL_CALL();
}
#endif

int main(int count, char **words)
{
    long turn = argument(count, words, 1, 300) * 1000;
    for (run_for(argument(count, words, 2, 500)); !time_is_up;) {
        left(turn);
#ifndef ALONE
        right(turn);
#endif
    }
    return 0;
}
