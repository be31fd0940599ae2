/*
 * Which waits made one run longer than another.
 *
 * Nearly every wait grows when a run does, whatever the reason: an idle thread's, a join, the far
 * end of a pipe. So no wait is judged alone. The run's totals say how much longer it took that
 * running, and queueing for a CPU, cannot explain. That delay is handed to the waits that grew, the
 * likeliest causes first, until none is left. Those that get none have merely followed.
 */
#pragma once

#include "analysis/waits/wait_kinds.h"

enum {
    BEFORE,
    AFTER
};

/* In nanoseconds. `running` and `runnable` are sums over threads. */
struct run_times {
    u64 wall, running, runnable;
    u64 all_blocked; /* no thread could run */
    u64 threads;     /* those that waited */
    bool is_path;    /* they are of the critical path, which may take other threads each time */
};

enum change_verdict {
    CHANGE_NOISE,
    CHANGE_FOLLOWS, /* it did change, but because something else did */
    CHANGE_REAL,
};

/* One function's waits of one kind. */
struct wait_change {
    struct {
        const char *site;
        u64 kind; /* enum wait_kind */
    } key;
    bool is_unexplained; /* it has neither a cause nor a stack */
    struct weight costs[2];
    u64 threads[2];

    enum change_verdict verdict;
    double delay; /* of a real one: what it added to the wall time, which may be negative */
};

typedef TABLE(struct wait_change) wait_changes;

/* Sets each one's verdict and delay. */
void wait_changes_judge(wait_changes *waits, const struct run_times times[2]);
