/* Which recording to read when -i names none. */
#pragma once

#include "base/util.h"

/*
 * "-" if standard input is a pipe that brings a recording, and else perf.data. It waits for the
 * first bytes as long as a recorder writes to the pipe. It waits a short time, and then warns, at
 * the end of another pipeline, or `as_perf` with no perf.data.
 */
const char *default_input(bool as_perf);
