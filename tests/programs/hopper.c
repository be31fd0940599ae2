/*
 * hopper BIG_CPU BIG_MS SMALL_CPU SMALL_MS SLEEP_MS
 * Works on one CPU, then on another, and then sleeps. Prints the CPU time of each, in nanoseconds.
 */
#include <sched.h>
#include <unistd.h>

#include "spin.h"

static volatile unsigned long sink;

KEEP static void on_big(void)
{
    while (!time_is_up)
        sink = sink * 31 + 1;
}

KEEP static void on_small(void)
{
    while (!time_is_up)
        sink = sink * 37 + 2;
}

static long work_on(long cpu, long milliseconds, void (*work)(void))
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only) != 0)
        abort();
    long start = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);
    run_for(milliseconds);
    work();
    return nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID) - start;
}

int main(int count, char **words)
{
    long big = work_on(argument(count, words, 1, 0), argument(count, words, 2, 300), on_big);
    long small = work_on(argument(count, words, 3, 1), argument(count, words, 4, 100), on_small);
    usleep((useconds_t)argument(count, words, 5, 0) * 1000);
    printf("%ld %ld\n", big, small);
    return 0;
}
