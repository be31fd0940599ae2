/* What the steps of every virtual machine do to a walk. */
#pragma once

#include "runtime/vm/vm.h"

/* The spot of a frame. A new one is empty, and what is added to `code` from now on is its. */
struct vm_spot *vm_spot_of(struct vm_code *code, const struct frame *frame, bool *is_new);
/* Ends that. */
void vm_spot_close(const struct vm_code *code, struct vm_spot *spot);

/* Adds the present frame itself. */
void vm_walk_add_own(struct walk *walk);
/* Adds functions that it runs, as far as there is room. */
void vm_walk_add(struct walk *walk, const struct walked_frame *frames, size_t count);
/* In their place, a mark that they could not be read. */
void vm_walk_add_gone(struct vm *vm, struct walk *walk);

/* The word that is `words` from the frame pointer. One below sp has not been written yet. */
bool vm_walk_slot(struct walk *walk, const struct frame *frame, int words, u64 *value);
/* Sets the caller and its map. Fails unless it is in code, and further up the stack. */
bool vm_walk_follow(struct walk *walk, const struct way_out *way);
/* The same by the frame pointer. */
bool vm_walk_follow_fp(struct walk *walk);

bool vm_follows_call(struct vm *vm, u64 address);

static inline struct walked_frame frame_at_line(struct walked_frame function, u64 line)
{
    line = line < INTERPRETED_LINES ? line : 0;
    function.address += line;
    function.offset += line;
    return function;
}

/* Of LEB128's signed sister, in which the lowest bit is the sign. */
static inline i64 zigzag_decode(u64 number)
{
    return (i64)(number >> 1) ^ -(i64)(number & 1);
}
