/*
 * Which sampled blocks are allocated now, by site: at the peak, and over time. A zeroed one is
 * empty.
 *
 * One sample of a short-lived block can stand for many megabytes that were never live together, and
 * the highest sum would seek out just such moments. So the peak is where most is surely live.
 *
 * Where it is known how many skipped blocks are live, the samples' own estimate of that number
 * shows how far off they are, and the bytes are corrected by regression on it.
 */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"

#define HISTORY_SIZE 256

struct estimate {
    u64 value;
    double variance; /* 0 where it is exact */
    u64 sampled;     /* the part of the value that is not */
};

static inline void estimate_add(struct estimate *sum, struct estimate more)
{
    sum->value += more.value;
    sum->variance += more.variance;
    sum->sampled += more.sampled;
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
    struct estimate live;
    /* Of the skipped blocks that the samples stand for; the last is with `live`. */
    double skipped, skipped_variance, covariance;
    u64 peak, sure_at_peak, peak_number;
    double peak_scale; /* the correction of what was sampled */
    struct heap_history history;
};

struct live_sample {
    u64 address;
    u32 site;
    struct estimate bytes;
    double stands_for;
    i64 skipped; /* blocks that are live in all processes; negative if that is unknown */
};

/* `blocks` is one process's, by address. */
void live_heap_add(struct live_heap *heap, struct idmap *blocks, const struct live_sample *sample,
                   u64 time);
void live_heap_remove(struct live_heap *heap, struct idmap *blocks, u64 address, u64 time);
/* All that the process still has was live at its exit. Empties `blocks`. */
void live_heap_end_process(struct live_heap *heap, struct idmap *blocks, u64 time);
/* Valid until a site is added. */
struct live_site *live_heap_site(struct live_heap *heap, u32 number);
/* A site's part of the peak, corrected. */
u64 live_heap_at_peak(const struct live_heap *heap, const struct live_site *site);
/* Its highest step is the sum of those. */
struct heap_history live_heap_history(struct live_heap *heap);
