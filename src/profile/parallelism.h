/*
 * How many threads were on a CPU at each moment. A sample's period, divided by that level, is its
 * latency: its share of the time that passed.
 *
 * Of a thread that switches very often, a history has only how much of a stretch it ran. Such
 * threads are taken to overlap as little as they can: where they add up to 2.3 CPUs, three run for
 * 30% of the time and two for the rest. The latencies of a stretch then still add up to its length.
 */
#pragma once

#include "profile/history.h"

/* Latency is counted in so many parts of a period's unit. Every level up to 8 divides it. */
#define LATENCY_PARTS 840

/* What holds after `time`. */
struct parallelism_step {
    u64 time;
    i64 load;  /* of the merged stretches, in 65,536ths of a CPU */
    i32 turns; /* threads known to be running */
};

/* A zeroed one is empty. */
struct parallelism {
    struct history history;
    VEC(struct parallelism_step) steps;
    u32 cpus;
    double merged_percent; /* of all running */
};

/* Takes `history`, which is finished. `cpus` bounds the levels, and is 0 if unknown. */
void parallelism_init(struct parallelism *parallelism, struct history *history, u32 cpus);
void parallelism_deinit(struct parallelism *parallelism);

/* For a moment at which the thread ran. It counts too, so this is at least 1. */
u32 parallelism_at(const struct parallelism *parallelism, i32 tid, u64 time);

#define PARALLELISM_PROBES 64

struct level_share {
    u32 level;
    double share;
};

/*
 * Divides running that lay somewhere from `start` to `end` among levels, and returns how many of
 * `shares` it has filled. `tid` may be NO_THREAD for any.
 */
size_t parallelism_divide(const struct parallelism *parallelism, i32 tid, u64 start, u64 end,
                          struct level_share shares[PARALLELISM_PROBES]);

/* These two undo each other. A level of 0 is that of a profile that keeps none. */
static inline u64 latency_of_period(u64 period, u64 level)
{
    return level ? period / level * LATENCY_PARTS + period % level * LATENCY_PARTS / level : 0;
}

static inline u64 period_of_latency(u64 latency, u64 level)
{
    return latency / LATENCY_PARTS * level +
           (latency % LATENCY_PARTS * level + LATENCY_PARTS / 2) / LATENCY_PARTS;
}
