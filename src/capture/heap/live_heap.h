/* Which sampled blocks are allocated now, by site: at the peak, and over time. A zeroed one is
 * empty. */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"

#define HISTORY_SIZE 256

struct live_site {
    u64 live, at_peak, at_exit;
    u64 peak_number; /* `at_peak` is as of this peak; at any later one it was `live` */
};

/* The most that was live in each step of time. */
struct heap_history {
    u64 start, step;
    size_t count;
    u64 most[HISTORY_SIZE];
};

struct live_heap {
    VEC(struct live_site) sites; /* by the caller's numbers */
    u64 live, peak, peak_number;
    struct heap_history history;
};

/* `blocks` is one process's, by address. */
void live_heap_add(struct live_heap *heap, struct idmap *blocks, u64 address, u32 site, u64 bytes,
                   u64 time);
void live_heap_remove(struct live_heap *heap, struct idmap *blocks, u64 address, u64 time);
/* All that the process still has was live at its exit. Empties `blocks`. */
void live_heap_end_process(struct live_heap *heap, struct idmap *blocks, u64 time);
/* Valid until a site is added. */
struct live_site *live_heap_site(struct live_heap *heap, u32 number);
