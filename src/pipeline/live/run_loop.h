/* The one loop of `record`, `agent` and `top`: sleep, pump the source, and do the chores that are
 * due. */
#pragma once

#include "base/clock.h"
#include "capture/live_source.h"

struct chore {
    void (*run)(void *context, u64 now);
    /* While this is false the chore waits, and wakes nobody. May be NULL. */
    bool (*is_wanted)(void *context);
    u64 (*next)(void *context); /* if not NULL, it gives the time in place of the next two */
    void *context;
    u64 due;
    u64 interval;           /* 0 to run once. Turns that were missed are not made up for. */
    bool needs_all_records; /* up to `now`, and not only those that have arrived */
};

struct run_loop_setup {
    struct live_source *source;
    struct clock clock;
    /* Until a descriptor is readable or `until` has come. Returns false once the run is over. */
    bool (*sleep)(void *context, int fd, int other_fd, u64 until);
    void (*after_pump)(void *context);
    void *context;
};

struct run_loop {
    struct run_loop_setup setup;
    VEC(struct chore) chores;
};

void run_loop_init(struct run_loop *loop, const struct run_loop_setup *setup);
void run_loop_deinit(struct run_loop *loop);

/* Not from within a chore. */
void run_loop_add(struct run_loop *loop, struct chore chore);
/*
 * One turn, which ends by `until` or when `fd` (or -1) is readable. Returns false once the run is
 * over, and then does no chore.
 */
bool run_loop_turn(struct run_loop *loop, int fd, u64 until);
