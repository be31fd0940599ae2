/* Decodes a batch a stretch at a time, and tells a sink of each stretch's stacks before they come.
 */
#pragma once

#include "capture/live_source.h"
#include "capture/perf/batch.h"

struct delivered_record {
    const struct batch_entry *entry;
    struct record record;
};

/* A zeroed one is ready. */
struct delivery {
    VEC(struct delivered_record) records;
    VEC(struct coming_sample) samples;
};

/*
 * Fills `records` from the entry at `*position`, which starts at 0. Returns false once there are no
 * more.
 */
bool delivery_next(struct delivery *delivery, const struct batch *batch,
                   const struct evlist *events, const struct source_sink *sink, size_t *position);
void delivery_deinit(struct delivery *delivery);
