/*
 * Walks one user stack.
 *
 * Each frame is left by the first of these that leads to a plausible caller: its runtime's or the
 * compiler's tables, the function's own code, the frame pointer. Only the first is taken on trust,
 * and only while it reads the sample's copy of the stack; every other return address must pass
 * call_check(). A walk is whole only if it ends in a frame that is known to be a root.
 */
#pragma once

#include "unwind/walk_state.h"

void walker_init(struct walker *walker, const struct arch *arch);
void walker_deinit(struct walker *walker);

/* Replaces `frames`, from the leaf up. */
enum walk_end walk_stack(struct walker *walker, const struct walk_start *start,
                         walked_frame_vec *frames);

/* The two words at a frame pointer. */
struct frame_record {
    u64 fp, pc;
};

/*
 * For a copy of only the top of the stack, and the record at the leaf's frame pointer: gives the
 * frames up to the one that has made that record. Returns false if the walk does not come to it.
 */
bool walk_to_frame_record(struct walker *walker, const struct walk_start *start,
                          struct frame_record record, walked_frame_vec *frames);
