/*
 * Where control leaves a function, for whoever would put probes there. A probe in the middle of an
 * instruction would break the program, so every place is found by decoding from a function's start.
 * Addresses are as the ELF file has them, and the image has an architecture.
 */
#pragma once

#include "binary/elf/image.h"

typedef VEC(struct address_range) address_ranges;

struct function_exits {
    u64_vec returns;
    u64_vec jumps;   /* that may lead to another function, which then returns in its place */
    u64_vec targets; /* of its other jumps, sorted */
};

/* It adds to `parts` the nameless ones that they jump to. Fails if they hold data among the code.
 */
bool function_exits_find(struct function_exits *exits, struct image *image, address_ranges *parts);
bool function_exits_jump_to(const struct function_exits *exits, u64 address);
void function_exits_deinit(struct function_exits *exits);

/* Appends the instructions that follow the file's direct calls of `entry`, up to `most` in all. */
void function_list_return_sites(struct image *image, u64 entry, size_t most, u64_vec *sites);
/*
 * A function of Go's starts again once its stack has grown. Returns the first instruction after
 * that check, or the start if it has none.
 */
u64 function_skip_stack_check(struct image *image, struct address_range function);
