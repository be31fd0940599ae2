/*
 * Makes samples of a thread's waits. Each sample carries the intervals that it stands for.
 *
 * Short waits are too many to get a stack each, so they are pooled. Those that were not caught are
 * shared out among those that were, each by the time that it stands for, and in order of time:
 *
 *     waits     a  .  .  b  .  .  .  c  .       a, b and c were caught
 *     samples  |---a----|-----b-----|--c--|
 */
#pragma once

#include "event/kept_stack.h"
#include "machine/thread_tracker.h"
#include "pipeline/live/lock_namer.h"
#include "pipeline/live/wait_clues.h"

/* A zeroed one is empty, and so is a zeroed pool. */
struct wait {
    interval_vec intervals;
    u64 length; /* their times */
    bool is_caught;
    u64 look_time; /* if it was caught by a look that came by chance, when; else 0 */
    u64 look_tick; /* how far apart such looks were */
    struct wait_cause cause;
    struct lock_sighting lock;
    struct wait_clues clues;
    struct kept_stack stack;
    u64 stack_holds_from; /* a reader would give its addresses other names before this time */
};

struct wait_pool {
    VEC(struct wait) caught;
    interval_vec missed;
    u64 since; /* when its first wait ended; 0 while it is empty */
};

struct wait_writer {
    struct record_sink sink;
    u32 event;
    u64 earliest; /* no sample is stamped before this */
    u64_vec chain;
    interval_vec intervals;
};

void wait_extend(struct wait *wait, const struct interval *interval);
/* Leaves it empty, with its room. */
void wait_clear(struct wait *wait);
void wait_deinit(struct wait *wait);

void wait_writer_init(struct wait_writer *writer, const struct record_sink *sink, u32 event);
void wait_writer_deinit(struct wait_writer *writer);
/* A wait that has intervals, as a sample of its own. */
void wait_write(struct wait_writer *writer, const struct thread_track *thread, struct wait *wait);

/* The waits of a pool are all in one state, and come in order of time. This takes all of `wait`. */
void wait_pool_add_caught(struct wait_pool *pool, struct wait *wait);
void wait_pool_add_missed(struct wait_pool *pool, const struct interval *interval);
/* Leaves it empty. */
void wait_pool_write(struct wait_pool *pool, struct wait_writer *writer,
                     const struct thread_track *thread);
void wait_pool_deinit(struct wait_pool *pool);
