/*
 * Samples with no perf events. At each tick a thread that is running is stopped for its stack,
 * which is weighted by the CPU time that it has used since its last. A blocked thread is only read
 * through /proc, and is charged the time in which it neither ran nor could.
 */
#pragma once

#include "pipeline/live/live_source.h"

#define PTRACE_FREQUENCY 250
#define PTRACE_MOST_FREQUENCY 2000

/* `interval` is in nanoseconds. Its samples are of the stream's first event. */
struct live_source *ptrace_sampler_create(u64 interval);
