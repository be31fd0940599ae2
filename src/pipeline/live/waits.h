/*
 * Turns switch records into samples of waiting time.
 *
 * Every duration is exact, but not every wait gets a stack. One comes from a sample at the switch,
 * where that is permitted and within its ration, or else from /proc while the thread is still
 * blocked. A long wait is a sample of its own. A thread's short ones are pooled, and their total is
 * shared among those that were caught, each by the time that it stands for.
 */
#pragma once

#include "base/strpool.h"
#include "capture/process/thread_state.h"
#include "event/record.h"
#include "machine/machine.h"

struct live_stream;

/* Exact totals, in nanoseconds, for the verdict. */
struct wait_totals {
    u64 running, runnable; /* summed over threads */
    u64 all_blocked;       /* in which no thread was either */
};

struct waits;

struct waits *waits_create(struct live_stream *stream);
void waits_destroy(struct waits *waits);

/* A thread that was there before `time`. */
void waits_add_thread(struct waits *waits, i32 pid, i32 tid, u64 time);
/* Show it each switch, task and comm record, before the machine applies it. */
void waits_observe(struct waits *waits, const struct record *record);
/* A sample at a switch, unwound. `registers` is its attr's mask. */
void waits_add_stack(struct waits *waits, const struct record *sample, u64 registers);
/* Records were lost, so no thread's state is certain. */
void waits_forget(struct waits *waits, u64 time);
/* After each batch: looks at threads that are blocked now, and empties old pools. */
void waits_work(struct waits *waits);
/* Counts the waits that are still going on. */
struct wait_totals waits_finish(struct waits *waits, u64 time);
