/*
 * Which sampled blocks are allocated now, by site: at the peak, and over time. A zeroed one is
 * empty.
 *
 * One sample of a short-lived block can stand for many megabytes that were never live together, and
 * the highest sum would seek out just such moments. So the peak is where most is surely live.
 */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"

#define HISTORY_SIZE 256

struct estimate {
    u64 value;
    double variance; /* 0 where it is exact */
};

static inline void estimate_add(struct estimate *sum, struct estimate more)
{
    sum->value += more.value;
    sum->variance += more.variance;
}

struct live_site {
    struct estimate live, at_peak, at_exit;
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
    struct estimate sampled;     /* in blocks that stand for others too */
    u64 exact;
    u64 peak, sure_at_peak, peak_number;
    struct heap_history history;
};

/* `blocks` is one process's, by address. */
void live_heap_add(struct live_heap *heap, struct idmap *blocks, u64 address, u32 site,
                   struct estimate bytes, u64 time);
void live_heap_remove(struct live_heap *heap, struct idmap *blocks, u64 address, u64 time);
/* All that the process still has was live at its exit. Empties `blocks`. */
void live_heap_end_process(struct live_heap *heap, struct idmap *blocks, u64 time);
/* Valid until a site is added. */
struct live_site *live_heap_site(struct live_heap *heap, u32 number);
/* Its highest step is the peak. */
struct heap_history live_heap_history(const struct live_heap *heap);
