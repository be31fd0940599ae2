/* Walks the user stack of a sample whose address the CPU noted some time before the interrupt. */
#pragma once

#include "unwind/walk_state.h"

/*
 * As walk_stack(), for a `start` whose pc is that address. `has_run` says that its instruction is
 * the one that caused the sample, and not the next to run.
 */
enum walk_end walk_precise_stack(struct walker *walker, const struct walk_start *start,
                                 bool has_run, walked_frame_vec *frames);
