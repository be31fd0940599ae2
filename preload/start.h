/*
 * The library that `ferv heap` preloads. It works on glibc and on musl, and beside sanitizers, so
 * it takes next to nothing from libc. Any wrapper may be called before the constructor, and starts
 * it.
 */
#pragma once

#include "reporter.h"

/* Goes as far as the process is ready for. */
void start(void);

/* After this, the next functions are known. */
static inline bool is_reporting(void)
{
    if (__builtin_expect(reporter.stage == REPORTING, true))
        return true;
    if (reporter.stage < STARTING)
        start();
    return reporter.stage == REPORTING;
}
