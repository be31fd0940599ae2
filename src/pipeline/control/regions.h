/*
 * The parts of a run in which its events are on. A region lasts while any of the user's events is.
 * Threads' states are followed only within one, and all totals are sums over them.
 */
#pragma once

#include "pipeline/live/session.h"

struct region_totals {
    u64 start, end; /* of the first and of the last; 0 if there was none */
    u64 wall;
    struct target_time cpu;
    bool knows_cpu;
    struct thread_totals threads;
};

struct regions_setup {
    struct live_session *session;
    void (*on_turn)(void *context, bool is_open); /* for what measures beside the source */
    void *context;
};

struct regions {
    struct regions_setup setup;
    VEC(bool) is_on; /* by event */
    bool is_open;
    u64 since;
    struct target_time cpu_before; /* the target's totals at that time */
    struct region_totals totals;
    u32 time_events;                      /* see sampling_count_time_events() */
    u64 samples, periods, kernel_periods; /* of those, beside the totals */
};

/* Once the session has started. The first region began with it, unless its request has a delay. */
void regions_init(struct regions *regions, const struct regions_setup *setup);
/* A zeroed one too. */
void regions_deinit(struct regions *regions);

/* A zeroed one takes them too. */
void regions_add_sample(struct regions *regions, const struct record *sample);

/* With a NULL name, all events. Fails if none has the name. Not from within a chore. */
bool regions_turn(struct regions *regions, const char *name, bool is_on);
/* The totals since the last call, of which the sink has now had all records. The events go on. */
struct region_totals regions_cut(struct regions *regions);
/* The same once the session has stopped. */
struct region_totals regions_finish(struct regions *regions);
