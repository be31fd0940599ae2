/* Does a fixed amount of arithmetic under a few frames, and prints the seconds that it took. */
#include <stdio.h>
#include <time.h>

#include "spin.h"

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

KEEP unsigned long descend(int depth, unsigned long value)
{
    for (long i = 0; !depth && i < 400000000; i++)
        value = value * value + 1;
    value = depth ? descend(depth - 1, value) : value;
    NO_TAIL_CALL();
    return value;
}

int main(int count, char **words)
{
    double start = now();
    unsigned long value = descend(20, (unsigned long)argument(count, words, 1, 2));
    printf("%f\n", now() - start);
    return !value;
}
