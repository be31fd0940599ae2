/* Which recording to read when -i names none. */
#pragma once

#include "base/util.h"

/*
 * "-" if standard input is a pipe that brings a recording, and else perf.data. It waits for the
 * first bytes only where they are to be expected: at the end of a pipeline, or `as_perf` with no
 * perf.data.
 */
const char *default_input(bool as_perf);
