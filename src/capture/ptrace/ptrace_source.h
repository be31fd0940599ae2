/*
 * Samples with no perf events. At each tick a thread that is running is stopped for its stack,
 * which is weighted by the CPU time that it has used since its last. A blocked thread is only read
 * through /proc. Where waits are wanted, each look at a thread is handed over as a record too.
 */
#pragma once

#include "capture/live_source.h"

#define PTRACE_FREQUENCY 250
#define PTRACE_MOST_FREQUENCY 2000

/* `interval` is in nanoseconds. Its samples are of the first event. */
struct live_source *ptrace_source_create(u64 interval);
