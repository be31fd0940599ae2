/*
 * The books of a recording: the target's CPU time by the kernel's word, how much of it the samples
 * stand for, and where the rest went. Times are in nanoseconds. A zeroed one is empty.
 */
#pragma once

#include "base/strpool.h"

/* The numbers are part of the file format. */
enum gap_cause {
    GAP_UNKNOWN,
    GAP_SHORT_THREADS, /* what a thread ran after its last sample on a CPU */
    GAP_KERNEL,        /* which the user may not sample */
    GAP_OUTSIDE,       /* in switches and exits, while the events are off */
    GAP_PRIVILEGED,    /* after an exec at which the kernel closed the events */
    GAP_LOST,
    GAP_THROTTLED,
    GAP_NO_COUNTER,
    GAP_STATE, /* no CPU time, but a stretch of a thread's life whose switch records were lost */
    GAP_CAUSE_COUNT,
};

/* Somewhere from `start` to `end`, so much time had no sample. */
struct gap {
    enum gap_cause cause;
    i32 pid, tid;     /* -1 for several */
    const char *comm; /* empty for several */
    u64 start, end, time;
};

struct books {
    u64 cpu_time, sampled_time;
    u64 period; /* between samples */
    u64 ended_threads;
    u64 unsampled[GAP_CAUSE_COUNT];
    VEC(struct gap) gaps; /* small causes' too, as they may add up over an agent's windows */
    struct strpool names;
};

/* Copies the name. */
void books_add_gap(struct books *books, struct gap gap);
void books_add(struct books *sum, const struct books *part);
void books_deinit(struct books *books);

/* The name of its row, and its key in JSON. */
const char *gap_label(enum gap_cause cause);
const char *gap_key(enum gap_cause cause);
