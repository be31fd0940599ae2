#include "analysis/calls/lengths.h"

#define TAIL_PART 100
#define SHORTEST_TAIL 10
#define SPREAD_OF_SLOW 3

u64 lengths_quantile(const u64_vec *lengths, unsigned share)
{
    return lengths->items[MAX((lengths->count * share + 999) / 1000, 1) - 1];
}

u64 lengths_slow_from(const u64_vec *lengths, unsigned factor)
{
    double least = (double)MAX(lengths_quantile(lengths, 500), 1) * factor, all = 0, passed = 0;
    size_t count = lengths->count;
    size_t first = count - MIN(count, MAX(count / TAIL_PART, SHORTEST_TAIL));
    while (first < count && (double)lengths->items[first] < least)
        first++;
    if (first == count)
        return UINT64_MAX;
    /* One stall of the machine must not decide, so the longest counts as the next. */
    u64 most = lengths->items[MAX(first + 2, count) - 2];
    for (size_t i = first; i < count; i++)
        all += (double)MIN(lengths->items[i], most);
    while ((passed += (double)MIN(lengths->items[first], most)) < all / 2)
        first++;
    return MAX((u64)least, MIN(lengths->items[first], most) / SPREAD_OF_SLOW);
}

static u64 next_edge(u64 edge)
{
    u64 power = 1;
    while (edge / power >= 10)
        power *= 10;
    return !edge ? 1 : edge == 2 * power ? 5 * power : 2 * edge;
}

void lengths_histogram(const u64_vec *lengths, length_buckets *buckets)
{
    struct length_bucket bucket = {.to = 1};
    vec_each (length, lengths) {
        while (*length >= bucket.to) {
            if (bucket.count || buckets->count)
                vec_push(buckets, bucket);
            bucket = (struct length_bucket){bucket.to, next_edge(bucket.to), 0, 0};
        }
        bucket.count++;
        bucket.time += *length;
    }
    vec_push(buckets, bucket);
}
