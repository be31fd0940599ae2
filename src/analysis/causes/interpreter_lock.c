#include "analysis/causes/interpreter_lock.h"

#define SAMPLES_AROUND 4
#define LEAST_SHARE 0.05 /* of its time, for a thread that no sample saw interpreting */
#define RIVAL_PART 0.25  /* of the strongest claim */

struct claim {
    double time;
    u64 end;
};

/* A thread that runs a library's code may have let the lock go. */
static double interpreting_share(const struct history *history, const struct life *life, u64 time)
{
    size_t middle = history_count_samples(history, life, time), interpreting = 0;
    size_t first = middle - MIN(middle, SAMPLES_AROUND),
           end = MIN(middle + SAMPLES_AROUND, life->samples.count);
    for (size_t i = first; i < end; i++)
        interpreting += history->samples.items[life->samples.items[i]].is_interpreting;
    return interpreting ? (double)interpreting / (double)(end - first) : LEAST_SHARE;
}

static struct claim claim_of(const struct history *history, const struct life *life,
                             const struct life_segment *wait)
{
    struct claim claim = {0};
    for (size_t i = life_count_before(life, wait->end);
         i-- && life->segments.items[i].end > wait->start;) {
        const struct life_segment *own = &life->segments.items[i];
        u64 end = MIN(own->end, wait->end);
        if (!segment_may_hold(history, own) || own->end == own->start)
            continue;
        claim.time += (double)(end - MAX(own->start, wait->start)) * (double)own->time /
                      (double)(own->end - own->start);
        claim.end = MAX(claim.end, end);
    }
    claim.time *= claim.time > 0 ? interpreting_share(history, life, claim.end) : 0;
    return claim;
}

u32 interpreter_lock_holder(const struct history *history, const struct life_segment *wait,
                            const u32_vec *lives)
{
    AUTO_FREE struct claim *claims = xzalloc(lives->count + 1, sizeof(*claims));
    struct claim best = {0};
    double most = 0;
    u32 holder = NO_LIFE;
    for (size_t i = 0; i < lives->count; i++) {
        claims[i] = claim_of(history, &history->lives.items[lives->items[i]], wait);
        most = MAX(most, claims[i].time);
    }
    for (size_t i = 0; i < lives->count; i++) {
        if (claims[i].time <= RIVAL_PART * most || claims[i].end < best.end ||
            (claims[i].end == best.end && claims[i].time <= best.time))
            continue;
        best = claims[i];
        holder = lives->items[i];
    }
    return holder;
}
