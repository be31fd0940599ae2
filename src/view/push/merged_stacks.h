/* A selection's samples as Pyroscope tells them apart: by thread label, functions and lines. */
#pragma once

#include "analysis/stacks/selection.h"
#include "view/push/thread_labels.h"

struct merged_stack {
    size_t first, depth; /* in `locations`, from the leaf up */
    const char *thread;
    struct weight weight;
};

struct merged_stacks {
    /* Those with the same callers are together, so that a run of them needs few names. */
    VEC(struct merged_stack) stacks;
    u32_vec locations; /* one stands for all that have its functions and lines */
};

/* A stack that is too deep for Pyroscope keeps both its ends, with a cut between them. */
void merged_stacks_init(struct merged_stacks *merged, const struct selection *selection,
                        struct thread_labels *labels);
void merged_stacks_deinit(struct merged_stacks *merged);
