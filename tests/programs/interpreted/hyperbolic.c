/*
 * To be preloaded. Every interpreter passes these calls on to libm, so a script can reach C
 * functions of known cost with no extension.
 */
#define LIBRARY
#include <math.h>

#include "../spin.h"

static void *volatile kept;

static inline __attribute__((always_inline)) double spin(double microseconds)
{
    long end = nanoseconds_on(CLOCK_MONOTONIC) + (long)(1000 * microseconds);
    while (nanoseconds_on(CLOCK_MONOTONIC) < end)
        for (int i = 0; i < 1000; i++)
            __asm__ volatile("");
    return 0;
}

KEEP double sinh(double microseconds)
{
    return spin(microseconds);
}

KEEP double cosh(double microseconds)
{
    return spin(microseconds);
}

/* Leaks. */
KEEP double tanh(double bytes)
{
    kept = malloc((size_t)bytes);
    return 0;
}
