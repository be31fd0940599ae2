/* A sample's stack that outlives the sample, to be given to later ones. A zeroed one is empty. */
#pragma once

#include "event/record.h"

struct kept_stack {
    u64_vec chain;
    walked_frame_vec frames;
    enum walk_end walk_end;
};

void kept_stack_set(struct kept_stack *stack, const struct sample *sample);
/* Leaves it empty, with its room. */
void kept_stack_clear(struct kept_stack *stack);
void kept_stack_deinit(struct kept_stack *stack);

/* Gives `record` the stack, which is of user code, with its leaf as the sample's own place. */
void kept_stack_lend(const struct kept_stack *stack, struct record *record);
/* The same with a label below the leaf. The chain is put together in `scratch`. */
void kept_stack_lend_under(const struct kept_stack *stack, u64 label, u64_vec *scratch,
                           struct record *record);
