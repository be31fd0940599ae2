/*
 * Records copied out of several rings, to be put in time order. A zeroed one is empty, and has no
 * limits.
 *
 * Past its backlog it gives up samples, and never any other record. Those taken at a frequency are
 * thinned out by chance, and each that is kept stands for the others, so that shares and totals
 * hold. Where each sample counts, as with a tracepoint or a load, stack bytes go first.
 */
#pragma once

#include "base/clock.h"
#include "capture/perf/ring.h"
#include "event/evlist.h"

struct batch_entry {
    u64 time;
    size_t offset;
    u32 event;
    u16 weight; /* the samples that it stands for */
    bool has_lost_stack;
};

struct batch_counts {
    u64 samples, copies;             /* met in the rings, and those with a copy of the stack */
    u64 thinnable, thinned, dropped; /* of those */
    u64 thinnable_walks;             /* those of the first that the kernel has walked */
    u64 side_band, execs;
    bool side_band_was_full;
    u64 hits_lost_from, hits_lost_to; /* a ring of probes was full within that time; or 0 */
};

struct batch {
    buffer bytes;
    VEC(struct batch_entry) entries;
    struct batch_counts counts;
    u64 backlog;  /* in bytes */
    u16 thinning; /* even with no backlog, one in so many is kept */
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
/* Leaves it empty, with its room and its limits. */
void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);
