/* Weights by event, thread, time and stack, which can be made as coarse as a page needs. */
#pragma once

#include "analysis/stacks/name_tree.h"

#define SMALLER_CALLS "[smaller calls]"

struct timeline_cell {
    struct {
        u32 event, lane, step, node;
    } key;
    u64 weight;
};

struct timeline_event {
    const char *name, *counted; /* see selection_counted() */
    enum weight_unit unit;
    struct weight total;
};

struct thread_lane {
    i32 key; /* its tid */
    u32 lane;
};

struct timeline {
    struct name_tree stacks;
    VEC(struct timeline_event) events;
    VEC(const char *) lanes;
    TABLE(struct timeline_cell) cells;
    TABLE(struct thread_lane) thread_lanes;
    u64 start, span;
    u32 steps;
    double folded_below; /* the share of an event below which a stack's middle is SMALLER_CALLS */
};

/* `naming` is one of those by text. */
void timeline_init(struct timeline *timeline, enum naming naming);
void timeline_deinit(struct timeline *timeline);

/* Adds each event that has samples. With a `name`, as one step of one lane under that name; else
 * the profile keeps order. */
void timeline_add(struct timeline *timeline, const struct selection *selection, const char *name);
/* Folds smaller stacks than before. Each function's own weight stays exact. */
void timeline_fold_stacks(struct timeline *timeline);
void timeline_halve_steps(struct timeline *timeline);
