/* What each thread had counted when it ended, from the READ records of `record -s`. */
#pragma once

#include "event/record.h"

struct thread_count {
    struct {
        i32 pid, tid;
        u32 event;
    } key;
    u64 count; /* of all CPUs */
};

typedef TABLE(struct thread_count) thread_counts;

/* Passes over any other kind of record. */
void thread_counts_add(thread_counts *counts, const struct evlist *events,
                       const struct record *record);
