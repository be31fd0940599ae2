/*
 * Records copied out of several rings, to be put in time order. A batch that grows too large gives
 * up stack bytes first, then samples, and never any other record. A zeroed one is empty.
 */
#pragma once

#include "base/clock.h"
#include "capture/perf/ring.h"
#include "event/evlist.h"

#define BATCH_DROPS_STACKS_ABOVE (16 * MIB)
#define BATCH_DROPS_SAMPLES_ABOVE (24 * MIB)

struct batch_entry {
    u64 time;
    size_t offset;
    u32 event;
};

struct batch {
    buffer bytes;
    VEC(struct batch_entry) entries;
    u64 dropped; /* samples given up for lack of room */
    buffer scratch;
};

/*
 * Leaves records newer than `horizon`, as another ring may yet bring older ones. A record from the
 * clock's future is taken, or it would hold up its ring.
 */
void batch_take_ring(struct batch *batch, const struct evlist *events, struct ring *ring,
                     u64 horizon, const struct clock *clock);
/* Records of one time keep the order in which they were taken. */
void batch_sort(struct batch *batch);
/* Leaves it empty, with its room. */
void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);
