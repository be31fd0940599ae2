/* What a profile of the self-test's program says, asked by the names of its functions. */
#pragma once

#include "analysis/self_test/judge.h"
#include "analysis/stacks/name_tree.h"
#include "analysis/verdict/summary.h"

#define ANY_THREAD 0

struct observation {
    struct sample_filter filter;
    struct summary summary;
    struct selection selection; /* the event that the summary is of */
    struct name_tree tree;
    u32_vec leaves;
    VEC(struct sighting) sightings; /* by entry */
};

/* The profile has stacks and keeps its order. The observation must stay where it is. */
void observation_init(struct observation *observation, const struct recording *recording,
                      struct profile *profile, struct symbolizer *symbolizer, string_vec *caveats);
void observation_deinit(struct observation *observation);

const struct event *observed_event(const struct observation *observation);
/* The samples in a function and in what it calls. */
struct sighting observe_function(const struct observation *observation, const char *name, i32 tid);
/* The CPU time that those stand for. */
u64 observe_time(const struct observation *observation, const char *name, i32 tid);
/* Compares the stacks that hold the first of these functions with them all. */
struct stack_counts observe_stacks(const struct observation *observation,
                                   const string_vec *expected);
/* The time of the waits of a kind that are charged to a function. */
u64 observe_wait(const struct observation *observation, const char *name, enum wait_kind kind);
