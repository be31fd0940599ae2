/*
 * The thread that empties the rings. It only copies, and never waits for a module to load or a disk
 * to write. If its reader falls behind it gives up stack bytes first, then samples, and never mmap
 * or task records.
 */
#pragma once

#include "base/error.h"
#include "capture/perf/sampler.h"

struct batch_entry {
    u64 time;
    size_t offset;
};

struct batch {
    buffer bytes;
    VEC(struct batch_entry) entries;
    u64 dropped; /* samples given up for lack of room */
};

struct drain;

/* From here until drain_stop() the rings belong to the new thread. */
struct error *drain_create(struct sampler *sampler, struct drain **result) MUST_CHECK;
/* Empties the rings a last time and ends the thread. */
void drain_stop(struct drain *drain);
void drain_destroy(struct drain *drain);

/* Readable when there is something to take. */
int drain_fd(const struct drain *drain);
/* When to take even if there is no news: the thread may be held up, and then the taker stands in.
 */
u64 drain_due(const struct drain *drain);
/* All since the last call, in time order. Valid until the next call. */
const struct batch *drain_take(struct drain *drain);
/* Asks for samples to be handed over at once, for a while: stacks need completing. */
void drain_hurry(struct drain *drain);

/* Asks the scheduler to run the calling thread soon after it wakes. */
void thread_prefer_low_latency(void);
/* Empties the rings now, from the calling thread. Not where switches are recorded. */
void drain_catch_up(struct drain *drain);
