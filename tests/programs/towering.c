/*
 * towering MICROSECONDS MS: left() and right() take turns to go down through 700 frames of
 * descend(), 300 KB in all, to a leaf of their own. So left_leaf() is only ever under left().
 */
#include "spin.h"

#ifndef DEPTH
#define DEPTH 700
#endif

static volatile unsigned long sink;

#define LEAF(name)                                                                                 \
    KEEP void name(long until)                                                                     \
    {                                                                                              \
        while (!time_is_up && nanoseconds_on(CLOCK_MONOTONIC) < until)                             \
            for (int i = 0; i < 2000; i++)                                                         \
                sink++;                                                                            \
    }

LEAF(left_leaf)
LEAF(right_leaf)

KEEP void descend(int depth, void (*leaf)(long), long turn)
{
    char frame[416];
    if (depth > 1)
        descend(depth - 1, leaf, turn);
    else
        leaf(nanoseconds_on(CLOCK_MONOTONIC) + turn);
    __asm__ volatile("" ::"r"(frame) : "memory");
}

KEEP void left(long turn)
{
    descend(DEPTH, left_leaf, turn);
    NO_TAIL_CALL();
}

KEEP void right(long turn)
{
    descend(DEPTH, right_leaf, turn);
    NO_TAIL_CALL();
}

int main(int count, char **words)
{
    long turn = argument(count, words, 1, 300) * 1000;
    for (run_for(argument(count, words, 2, 500)); !time_is_up;) {
        left(turn);
        right(turn);
    }
    return 0;
}
