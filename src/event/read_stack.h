/*
 * A thread's interpreted stack as a reader leaves it, in the kernel or in ferv. The programs in
 * bpf/ include this too.
 *
 *     | struct read_stack | items: texts, functions and frames, each after what it refers to |
 *
 * It holds the very characters of each name, as they were at the reading. So nothing that the
 * program frees or reuses afterwards can give a frame another function's name.
 */
#pragma once

#include "base/util.h"

#define READ_STACK_SIZE (40 * KIB) /* at most */
#define READ_UNIT 8 /* items are aligned to it, and refer to each other in it. 0 is none. */

enum read_outcome {
    READ_WHOLE,      /* it has no frames if the thread runs no interpreted code */
    READ_TOO_DEEP,   /* it has the innermost frames */
    READ_UNREADABLE, /* in the kernel, that includes a page which is not in memory */
    READ_DAMAGED,    /* a cycle, a huge length, or parts that do not belong together */
};

struct read_stack {
    u16 size; /* with this */
    u8 language, outcome;
    u32 state;     /* of the thread, in its runtime's own terms */
    u64 thread[2]; /* how its runtime has found the thread */
};

enum read_item {
    ITEM_TEXT = 1,
    ITEM_FUNCTION,
    ITEM_FRAME,
};

/* Its bytes follow. */
struct read_text {
    u8 item;
    u8 width; /* of a code point in bytes; 0 for UTF-8 */
    u16 size;
};

enum read_function_flags {
    READ_IS_BUILTIN = 1, /* it is written in C, and has no file */
    READ_OWN_FLAG = 2,   /* this bit and those above are its runtime's */
};

struct read_function {
    u8 item, flags;
    u16 name, scope, file; /* texts */
    u32 first_line;
    u32 size; /* these three are its runtime's. With the names, they tell its table of lines. */
    u64 address, detail;
};

enum read_frame_flags {
    READ_IS_ENTRY = 1, /* the outermost of those that one native frame of the loop runs */
};

/* From the leaf up. */
struct read_frame {
    u8 item, flags;
    u16 function;
    u32 position; /* its line, or what its runtime finds that by */
};
