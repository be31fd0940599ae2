/*
 * Walks one user stack.
 *
 * Each frame is left by the first of these that leads to a plausible caller: the compiler's tables,
 * the function's own code, the frame pointer. Only the first is taken on trust, and only while it
 * reads the sample's copy of the stack; every other return address must pass call_check(). A walk
 * is whole only if it ends in a frame that is known to be a root. Go frames that the copy lacks
 * come from the kernel's chain of frame pointers.
 */
#pragma once

#include "event/record.h"
#include "machine/address_space.h"
#include "unwind/call_check.h"
#include "unwind/rule_cache.h"

/* What is kept between walks. Set `rules.arch` and leave the rest zero. */
struct walker {
    struct rule_cache rules;
    struct call_checker calls;
    struct stack_memory memory;
};

struct walk_start {
    struct frame frame;
    const struct address_space *space;
    const u8 *stack; /* from sp up */
    u64 stack_size;
    struct words chain; /* pc and the return addresses that the kernel found by frame pointers */
    const struct live_memory *live; /* may be NULL */
    size_t max_frames;
};

/* Appends, from the leaf up, an address inside the instruction that each frame is running. */
enum walk_end walk_stack(struct walker *walker, const struct walk_start *start, u64_vec *addresses);
void walker_deinit(struct walker *walker);
