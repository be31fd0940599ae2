/* How long many calls or turns took. Each function takes their lengths sorted, and at least one. */
#pragma once

#include "base/vec.h"

/* By the nearest rank. `share` is in tenths of a percent. */
u64 lengths_quantile(const u64_vec *lengths, unsigned share);

/*
 * The least length of a slow one, or UINT64_MAX if none takes `factor` times the median. It lies
 * a little under the length in which the tail spends most time, so that a few that are very slow
 * are not lost among many that are slightly so.
 */
u64 lengths_slow_from(const u64_vec *lengths, unsigned factor);

/* From 1, 2 or 5 times a power of ten, up to but not including the next. */
struct length_bucket {
    u64 from, to;
    u64 count, time;
};

typedef VEC(struct length_bucket) length_buckets;

/* From the shortest's to the longest's, with any that are empty in between. */
void lengths_histogram(const u64_vec *lengths, length_buckets *buckets);
