/*
 * beat MICROSECONDS MILLISECONDS
 *
 * A loop that keeps exact time: the first fifth of each turn is in `first_fifth`.
 */
#include "spin.h"

static volatile long sink;

static KEEP void first_fifth(long end)
{
    while (nanoseconds_on(CLOCK_MONOTONIC) < end)
        sink += 1;
}

static KEEP void the_rest(long end)
{
    while (nanoseconds_on(CLOCK_MONOTONIC) < end)
        sink += 2;
}

int main(int count, char **words)
{
    long turn = argument(count, words, 1, 250) * 1000;
    run_for(argument(count, words, 2, 500));
    for (long start = nanoseconds_on(CLOCK_MONOTONIC); !time_is_up; start += turn) {
        first_fifth(start + turn / 5);
        the_rest(start + turn);
    }
    return 0;
}
