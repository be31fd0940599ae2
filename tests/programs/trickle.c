/*
 * trickle SIZE PAUSE EVERY: a million blocks of 65,536 bytes that are freed at once, but for one in
 * EVERY if that is not 0. Then 100 of SIZE that are kept, PAUSE microseconds apart.
 */
#include <unistd.h>

#include "spin.h"

static void *volatile last;

KEEP void burst(long every)
{
    for (long i = 1; i <= 1000000; i++) {
        last = malloc(65536);
        if (!every || i % every)
            free(last);
    }
}

KEEP void leak(long size)
{
    last = malloc((size_t)size);
}

int main(int count, char **words)
{
    long pause = argument(count, words, 2, 0);
    unsetenv("OWN_USAGE");
    burst(argument(count, words, 3, 0));
    for (int i = 0; i < 100; i++) {
        if (pause)
            usleep((useconds_t)pause);
        leak(argument(count, words, 1, 1));
    }
    return 0;
}
