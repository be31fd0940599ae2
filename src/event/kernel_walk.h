/*
 * What the kernel's walker writes in place of a sample, as the raw data of a sample of its own.
 * The programs in bpf/ include this too.
 *
 *     | struct kernel_walk | a word for each frame, from the leaf up | top of the stack |
 * read_stack |
 */
#pragma once

#include "base/util.h"

#define KERNEL_WALK_EVENTS 16     /* an event with a higher number has its stacks copied */
#define KERNEL_WALK_FRAMES 7600   /* with the kernel's own, they fill a record */
#define KERNEL_WALK_TOP_SIZE 2048 /* at most, of the bytes from sp up to the frame pointer */
/* A frame's word has its address below this bit, and above it the rule by which it was left. */
#define KERNEL_WALK_RULE_SHIFT 48

enum kernel_walk_outcome {
    KERNEL_WALKED,
    KERNEL_WALKED_TOO_DEEP,
    /* These have no frames, and the kernel's own sample follows. Only some misses are told of. */
    KERNEL_MISSED_PROCESS,
    KERNEL_MISSED_LEAF, /* or another frame that was interrupted */
    KERNEL_MISSED_CALLER,
};

struct kernel_walk {
    u8 event, outcome;
    u16 frames;
    u16 top_size;
    bool has_read_stack; /* a miss that has one is the sample itself, with a copy of the stack */
    bool has_top;        /* the leaf was left by its frame pointer, which it may not have set */
    u32 pid;             /* as the kernel knows it, outside any namespace */
    u32 generation;      /* of the view of its process */
    u64 period;
    union {
        u64 callers_fp;     /* with a top: the word at the leaf's frame pointer */
        u64 missed_address; /* of the frame that could not be left */
    };
};
