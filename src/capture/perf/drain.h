/* The thread that empties the rings. It only copies, and never waits for a module or a disk. */
#pragma once

#include "base/error.h"
#include "capture/perf/batch.h"
#include "capture/perf/sampler.h"

struct drain;

/* From here until drain_stop() the rings belong to the new thread. */
struct error *drain_create(struct sampler *sampler, struct drain **result) MUST_CHECK;
/* Empties the rings a last time and ends the thread. */
void drain_stop(struct drain *drain);
void drain_destroy(struct drain *drain);

/* Readable when there is something to take. */
int drain_fd(const struct drain *drain);
/* When to take even without news: the thread may be held up, and then the taker stands in. */
u64 drain_due(const struct drain *drain);
/*
 * All since the last call, in time order; with `wants_all`, also what is still in the rings. Valid
 * until the next call.
 */
const struct batch *drain_take(struct drain *drain, bool wants_all);
/* Asks for samples to be handed over at once, for a while: stacks need completing. */
void drain_hurry(struct drain *drain);
/* For an event that is opened while the thread runs, before it writes to a ring. */
void drain_add_id(struct drain *drain, u32 event, u64 id);

/* Asks the scheduler to run the calling thread soon after it wakes. */
void thread_prefer_low_latency(void);
