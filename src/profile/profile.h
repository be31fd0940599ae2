/*
 * Samples added up. Stacks are paths in one tree, so memory follows the number of distinct stacks
 * and not the number of samples. Nothing here has a name yet.
 */
#pragma once

#include "profile/filter.h"
#include "profile/parallelism.h"
#include "profile/trace_texts.h"

/* The two roots. Other nodes are numbered from 2. */
#define STACK_ROOT 0
#define STACK_CUT_ROOT 1
#define STACK_FIRST_NODE 2

struct weight {
    u64 period, samples;
};

/* Time that no sample saw has a period and no samples. */
static inline bool weight_counts(struct weight weight)
{
    return weight.samples || weight.period;
}

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->period += more.period;
    sum->samples += more.samples;
}

static inline struct weight weight_less(struct weight whole, struct weight part)
{
    return (struct weight){whole.period - part.period, whole.samples - part.samples};
}

struct stack_node {
    struct {
        u32 parent, location;
    } key;
};

struct profile_entry {
    struct {
        u32 context, stack;
        u32 location; /* the sample's own, which a precise event places before its stack's leaf */
    } key;
    struct weight weight;
};

struct branch_entry {
    struct {
        u32 context, from, to;
        u16 cycles;
        u8 mispredicted, predicted;
    } key;
    u64 count;
};

/* One sample, for the few views that show time. */
struct moment {
    u64 time, period;
    u32 entry;
    u32 first_stretch, stretches; /* only a wait has any */
};

/* From `start` to `end`, a sample of waiting has so much of its period. */
struct stretch {
    u64 start, end, time;
};

struct profile_setup {
    bool keeps_stacks, keeps_cpus, keeps_branches, keeps_order;
    bool merges_threads; /* those that have the same name */
};

struct profile {
    struct locations locations;
    /* These may change until the first sample is added. */
    bool keeps_stacks, keeps_cpus, keeps_branches, keeps_order, merges_threads;
    const struct parallelism *parallelism; /* if not NULL, contexts have its levels */
    bool weighs_latency;                   /* with that: see profile_weigh() */
    u64 time_quantum;                      /* if not 0, contexts have their slices */
    struct trace_texts *traces;            /* owned; if not NULL, contexts have their traces */

    TABLE(struct context) contexts;
    TABLE(struct stack_node) nodes;
    TABLE(struct profile_entry) entries;
    TABLE(struct branch_entry) branches;
    VEC(struct moment) moments;
    VEC(struct stretch) stretches;
    struct history history; /* empty unless whoever adds the samples fills it */
    stack_frames frames;
    u64 stacks,
        unjoined_stacks; /* all; those of precise samples that lacked the sample's function */
};

void profile_init(struct profile *profile, const struct machine *machine,
                  struct profile_setup setup);
void profile_deinit(struct profile *profile);

void profile_add(struct profile *profile, const struct thread *thread, const struct event *event,
                 const struct record *record);
/* Gives the history a sample, whole, with its stack and its command. */
void profile_add_to_history(struct profile *profile, const struct thread *thread,
                            const struct evlist *events, const struct record *record);
/* Replaces `locations` with those of a stack, from its leaf up. */
void profile_list_locations(const struct profile *profile, u32 stack, u32_vec *locations);
/* Follows evlist_split_parts(). No sample may be added afterwards, unless it had none. */
void profile_split_parts(struct profile *profile);
/* Frees what serves only to add stacks. None may be added afterwards. */
void profile_seal_stacks(struct profile *profile);
/* Starts its samples afresh without freeing them, for a caller who has copied the struct. */
void profile_forget_samples(struct profile *profile);
/* The stack that is `stack` with one more frame below it. */
u32 profile_push_frame(struct profile *profile, u32 stack, u32 location);

static inline const struct stack_node *profile_node(const struct profile *profile, u32 stack)
{
    return &profile->nodes.items[stack - STACK_FIRST_NODE];
}

/* What reports and call trees rank and divide by. Its period is a latency if `weighs_latency`. */
static inline struct weight profile_weigh(const struct profile *profile, u32 context,
                                          struct weight weight)
{
    if (profile->weighs_latency)
        weight.period =
            latency_of_period(weight.period, profile->contexts.items[context].key.parallelism);
    return weight;
}

/* The period of such a weight, in its event's unit. */
static inline u64 profile_in_units(const struct profile *profile, struct weight weight)
{
    return profile->weighs_latency ? period_of_latency(weight.period, 1) : weight.period;
}

/* These two take any stack but STACK_ROOT, and see a cut as one more frame above the rest. */
static inline u32 stack_parent(const struct profile *profile, u32 stack)
{
    return stack == STACK_CUT_ROOT ? STACK_ROOT : profile_node(profile, stack)->key.parent;
}

static inline u32 stack_location(const struct profile *profile, u32 stack)
{
    return stack == STACK_CUT_ROOT ? LOCATION_CUT : profile_node(profile, stack)->key.location;
}

struct stretches {
    const struct stretch *items;
    size_t count;
};

static inline struct stretches moment_stretches(const struct profile *profile,
                                                const struct moment *moment)
{
    return (struct stretches){moment->stretches ? &profile->stretches.items[moment->first_stretch]
                                                : NULL,
                              moment->stretches};
}

/* The part of an entry's stack that lies above the function that it fell in. */
u32 profile_callers(const struct profile *profile, struct symbolizer *symbolizer,
                    const struct profile_entry *entry);

/* The first that has samples, or 0. */
u32 profile_first_event(const struct profile *profile);
