/*
 * Reads many small things of a running process as nearly at one moment as can be had. A reading
 * mostly touches what its thread's last ones did, so all that is fetched in one system call, in the
 * order in which it was touched. Anything else is fetched when it is asked for.
 */
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "base/idmap.h"

struct wanted_block {
    u64 address;
    u32 age; /* in readings since it was last touched */
};

/* What one thread's readings have touched. A zeroed one is empty. */
typedef VEC(struct wanted_block) memory_plan;

struct cached_block {
    u64 address;
    bool is_read, is_touched;
};

/* A zeroed one is ready. */
struct memory_cache {
    i32 tid;
    VEC(struct cached_block) blocks;
    buffer bytes;
    struct idmap places; /* a block's index plus one, by its address */
    u32_vec touched;     /* indices, in order */
};

/* Forgets all that it has read. The reader lasts until the next call. */
struct code_reader memory_cache_begin(struct memory_cache *cache, i32 tid, const memory_plan *plan);
/* Brings the plan up to date. */
void memory_cache_end(struct memory_cache *cache, memory_plan *plan);
void memory_cache_deinit(struct memory_cache *cache);
