/*
 * Follows each thread's state, and gives its life as intervals. It takes what any source can tell,
 * in time order: switch and task records, the scheduler's tracepoints, or looks at a thread's
 * times. It has no clock of its own.
 */
#pragma once

#include "base/idmap.h"
#include "event/record.h"

/* The first member of what a client keeps for each thread; the rest starts as zeros. */
struct thread_track {
    i32 pid, tid;
    i32 cpu; /* where it was last seen, or -1 */
    enum run_state state;
    u64 since;

    bool is_polled;     /* its intervals come from looks, and not from changes of state */
    bool was_blocked;   /* at `since` */
    u64 ran, was_ready; /* how much of the kernel's totals those have had */
};

struct tracker_client {
    size_t track_size;
    /*
     * The track already has its next state. The interval is in STATE_UNKNOWN where that was not
     * known, or the news shows that some was missed.
     */
    void (*add)(void *context, struct thread_track *track, const struct interval *interval);
    /* Just before the track is freed. May be NULL. */
    void (*drop)(void *context, struct thread_track *track);
    void *context;
};

/* In nanoseconds. */
struct thread_totals {
    u64 running, runnable; /* summed over threads */
    u64 all_blocked;       /* in which no thread was either */
    bool heard_wakes;      /* for a client to set */
};

struct thread_tracker {
    struct tracker_client client;
    struct idmap tracks; /* by tid */
    size_t active;       /* threads that are running or runnable */
    u64 last_change;
    struct thread_totals totals;
};

void thread_tracker_init(struct thread_tracker *tracker, const struct tracker_client *client);
void thread_tracker_deinit(struct thread_tracker *tracker);

/* Adds the thread if it is unknown. Valid until it exits. */
struct thread_track *thread_tracker_get(struct thread_tracker *tracker, i32 pid, i32 tid);

/* Switches, forks, execs and exits. Any other record is passed over. */
void thread_tracker_apply(struct thread_tracker *tracker, const struct record *record);
/* It takes a CPU if `state` is STATE_RUNNING, and else leaves it. */
void thread_tracker_switch(struct thread_tracker *tracker, struct thread_track *track,
                           enum run_state state, u64 time, i32 cpu);
void thread_tracker_wake(struct thread_tracker *tracker, struct thread_track *track, u64 time,
                         i32 waker);
/* Ends its interval. With `is_trusted` false, what it did in that time stays unknown. */
void thread_tracker_change(struct thread_tracker *tracker, struct thread_track *track,
                           enum run_state state, u64 time, bool is_trusted);
/* Takes the part up to `time` of a wait that goes on, which the client is then not given. */
bool thread_tracker_cut_wait(struct thread_tracker *tracker, struct thread_track *track, u64 time,
                             struct interval *part);
/* All since the last look with totals, in which it neither ran nor could, was blocked. */
void thread_tracker_look(struct thread_tracker *tracker, struct thread_track *track,
                         const struct record_look *look, u64 time);
