/* How many records of each type a file has, in the layout of `perf report --stats`. */
#pragma once

#include "base/out.h"
#include "event/record.h"
#include "formats/layout.h"

struct event_counts {
    u64 samples, lost;
};

/* A zeroed one is empty. */
struct record_counts {
    u64 total, of_type[RECORD_LAST_KNOWN + 1];
    VEC(struct event_counts) of_event;
};

void record_counts_deinit(struct record_counts *counts);

void record_counts_add(struct record_counts *counts, const struct record *record);
/* Apart from its record, as one of those may stand for a sample of each event in a group. */
void record_counts_add_sample(struct record_counts *counts, u32 event);
void record_counts_print(struct out *out, struct record_counts *counts,
                         const struct evlist *events);
