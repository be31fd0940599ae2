/*
 * Whether ferv's answers about a known program are right. These are pure functions of numbers. What
 * ferv has itself said that it gave up, or what a busy machine hides, is a skip and not a failure.
 */
#pragma once

#include "base/vec.h"

enum outcome {
    OUTCOME_PASS,
    OUTCOME_FAIL,
    OUTCOME_SKIP,
    OUTCOME_COUNT,
};

/* It owns its texts, any of which may be NULL. */
struct judgement {
    enum outcome outcome;
    char *expected, *got, *reason;
};

void judgement_deinit(struct judgement *judgement);
/* For a check that could not be made. */
struct judgement judge_unmade(enum outcome outcome, const char *reason);

/* What went on during a run, through no fault of ferv's answers. */
struct conditions {
    u64 stolen_time; /* by a hypervisor, from any CPU */
    u64 late_time;   /* for which ferv was kept from a CPU, if it has to look at waits in time */
    bool looks_for_samples;               /* and likewise at threads that run */
    bool gave_up_samples, gave_up_stacks; /* and said so */
};

/* Some samples. */
struct sighting {
    u64 samples;
    double weight, squares; /* the sum of their periods, and of the squares of those */
};

static inline void sighting_add(struct sighting *sum, struct sighting more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
    sum->squares += more.squares;
}

/* Functions that took `times` by their own clock. */
struct judgement judge_shares(const u64 *times, const struct sighting *seen, size_t count,
                              const struct conditions *conditions);

/* The CPU time of some work, by its own clock and by its samples. */
struct coverage {
    u64 own, seen;
};

/* `is_exact` if samples carry their time. Else `seen` is their number over the rate. */
struct judgement judge_coverage(const struct coverage *parts, size_t count, bool is_exact,
                                const struct conditions *conditions);

struct stack_counts {
    u64 right, cut, wrong; /* one that is cut is right as far as it goes */
};

/* Both from the leaf up. `got` ends in its root, and `expected` may stop short of that. */
void stack_counts_add(struct stack_counts *counts, const string_vec *expected,
                      const char *const *got, size_t got_count, bool is_cut, u64 samples);
/* `takes_haste` if they can be whole only when ferv has a CPU at once. */
struct judgement judge_stacks(struct stack_counts counts, bool takes_haste,
                              const struct conditions *conditions);

/* A program can only bound what the kernel counts of it, as it cannot see its own start and end. */
struct bounds {
    u64 least, most;
};

struct judgement judge_wait(struct bounds own, u64 got, const struct conditions *conditions);
struct judgement judge_cpu_time(struct bounds own, u64 got, const struct conditions *conditions);
/* Page faults or context switches. */
struct judgement judge_events(struct bounds own, u64 got);
/* `time` is that of the loop alone, and that of the whole program. */
struct judgement judge_instructions(u64 in_loop, struct bounds time, u64 got, bool is_estimate);
