/* All that lasts from one step of walk.h to the next, and its result. */
#pragma once

#include "event/kernel_walk.h"

#define WALK_WORD 8
#define WALK_WINDOW 512 /* a read costs about as much as this many bytes do */
#define WALK_CACHE_SIZE 1024
#define WALK_SAVED_WORDS 64
#define WALK_GLOBAL_SLOTS 4
#define WALK_NO_WINDOW 1

/* Keeps the compiler from turning what is done with `value` into a branch, or dropping a check. */
#define WALK_OPAQUE(value) __asm__ volatile("" : "+r"(value))

struct walk_state {
    u64 pc, sp, fp, link;
    u64 fp_slot;                         /* if not 0, the frame pointer lies there, unread */
    u64 saved[WALK_SAVED_WORDS];         /* the leaf's registers */
    u64 global_slots[WALK_GLOBAL_SLOTS]; /* the first at which the global register is saved */
    u32 count, global_count;
    bool is_interrupted, is_at_root;
    u64 window_start;
    u64 window[WALK_WINDOW / WALK_WORD];
    struct cached_rule {
        u64 address;
        u32 generation, rule;
    } cache[WALK_CACHE_SIZE];
    u64 top_start;

    struct kernel_walk result;
    u64 frames[KERNEL_WALK_FRAMES + KERNEL_WALK_TOP_SIZE / WALK_WORD];
};
