/*
 * Records thread time: each thread's intervals, and samples that give its waits their stacks.
 *
 * Every duration is exact, but not every wait gets a stack. One comes from a sample at the switch,
 * where that is permitted and within its ration, or else from a look while the thread is still
 * blocked. A long wait is a sample of its own, and short ones are pooled. So a sample may be handed
 * over later than its time, by up to WAITS_LATENESS.
 */
#pragma once

#include "base/clock.h"
#include "machine/machine.h"
#include "machine/thread_tracker.h"

#define WAITS_LATENESS (2500 * MILLISECOND)

struct waits_setup {
    const struct machine *machine;
    const struct arch *arch;
    struct record_sink sink; /* gets samples, and RECORD_INTERVALS for running */
    u32 event;               /* of the samples */
    bool follows_children;
    bool may_coarsen; /* see `struct coarseness` */
    struct clock clock;
    /* Fails unless the thread is blocked now. Its stack may be kept in `stack`. */
    bool (*look)(void *context, i32 pid, i32 tid, struct sample *stack, struct record_look *look);
    void *look_context;
    /* Takes the time in which a thread's state was not known. Its context is the sink's. May be
     * NULL. */
    void (*add_unknown)(void *context, i32 pid, i32 tid, u64 time);
};

struct waits;

struct waits *waits_create(const struct waits_setup *setup);
/* Drops what has not been handed over. */
void waits_destroy(struct waits *waits);

/* Sampling is on: threads that start from now on will be followed. */
void waits_start(struct waits *waits);
/* A thread that was there before `time`. */
void waits_add_thread(struct waits *waits, i32 pid, i32 tid, enum run_state state, u64 time);
/* Show it every record in time order, before the machine applies it. */
void waits_add(struct waits *waits, const struct record *record);
/* Once the records have caught up: looks at threads that are blocked, and empties old pools. */
void waits_work(struct waits *waits);
/* For a live view: hands over all waiting so far, with the part of waits that are going on. */
void waits_hand_over(struct waits *waits);
/* As the next, but it forgets all threads, and starts anew from waits_start(). */
struct thread_totals waits_pause(struct waits *waits, u64 time);
/* Counts the waits that are still going on, and hands over all the rest. */
struct thread_totals waits_finish(struct waits *waits, u64 time);
