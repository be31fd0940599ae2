#include "analysis/waits/holders.h"

#include "analysis/causes/queues.h"

#define SMALLEST_SHARE 0.02 /* of a lock's waits */

static void find_semaphore_locks(const struct places *places, struct locks *locks, size_t samples)
{
    for (size_t i = 0; i < MIN(samples, locks->sample_rows.count); i++)
        if (locks->sample_rows.items[i] && places->by_sample[i] != NO_PLACE &&
            places->all.items[places->by_sample[i]].key.kind == WAIT_SHARED_SEMAPHORE)
            locks->rows.items[locks->sample_rows.items[i] - 1].group = LOCKS_OF_USER;
}

void holders_init(struct holders *holders, struct locks *locks, struct profile *profile)
{
    struct history *history = &profile->history;
    *holders = (struct holders){.locks = locks,
                                .stops = xzalloc(history->samples.count + 1, sizeof(bool))};
    wakers_init(&holders->wakers, history);
    places_init(&holders->places, &holders->wakers, profile, locks->symbolizer);
    find_semaphore_locks(&holders->places, locks, history->samples.count);
    lineup_init(&holders->lineup, history, &holders->places, profile, locks->symbolizer);
    walk_init(&holders->walk, &holders->wakers);
    holders->walk.stops = holders->stops;
}

void holders_deinit(struct holders *holders)
{
    walk_deinit(&holders->walk);
    lineup_deinit(&holders->lineup);
    places_deinit(&holders->places);
    wakers_deinit(&holders->wakers);
    free(holders->stops);
}

static const struct lock_row *row_of_sample(const struct locks *locks, size_t sample)
{
    u32 row = sample < locks->sample_rows.count ? locks->sample_rows.items[sample] : 0;
    return row ? &locks->rows.items[row - 1] : NULL;
}

/*
 * A waker that was in the same queue did not hold the lock then, so the walk goes on to the one
 * before it. Any other wait of a holder's is what it was doing. Where each waiter has a semaphore
 * or a latch of its own, the queue is known by its type.
 */
static void choose_stops(struct holders *holders, const struct lock_row *ranked,
                         const bool *is_part)
{
    const struct locks *locks = holders->locks;
    for (size_t i = 0; i < holders->wakers.history->samples.count; i++) {
        const struct lock_row *row = row_of_sample(locks, i);
        holders->stops[i] = !row || !(is_part[table_id(&locks->rows, row)] ||
                                      (row->key.type == ranked->key.type &&
                                       (row->key.site == ranked->key.site || row->is_of_script)));
    }
}

static void queue_user_waits(const struct holders *holders, const bool *is_part,
                             queued_waits *waits)
{
    const struct history *history = holders->wakers.history;
    vec_each (ref, &holders->wakers.waits) {
        u32 sample = wait_at(history, *ref)->sample;
        const struct lock_row *row = row_of_sample(holders->locks, sample);
        if (row && is_part[table_id(&holders->locks->rows, row)])
            vec_push(waits, (struct queued_wait){
                                history_object(history, &history->samples.items[sample]), *ref});
    }
}

/* One who sleeps on a kernel lock is woken by its holder. One who spins follows the last taker. */
static void walk_kernel_wait(struct holders *holders, const struct kernel_wait *wait)
{
    const struct history *history = holders->wakers.history;
    u32 id = history_find_life(history, wait->tid),
        before = history_find_life(history, wait->follows);
    const struct life *life = id == NO_LIFE ? NULL : &history->lives.items[id];
    bool has_slept = false;
    for (size_t i = life ? life_count_before(life, wait->end) : 0;
         i-- && life->segments.items[i].end > wait->start;) {
        const struct life_segment *segment = &life->segments.items[i];
        if (segment->state != STATE_BLOCKED || !segment->waker_count)
            continue;
        has_slept = true;
        walk_from_wait(&holders->walk, (struct wait_ref){segment->end, id, (u32)i},
                       MAX(segment->start, wait->start),
                       (double)segment->time / (double)(segment->end - segment->start));
    }
    if (!has_slept && before != NO_LIFE && before != id)
        walk_back(&holders->walk, before, MAX(wait->start, wait->follows_since), wait->end, 1);
}

static void walk_waits(struct holders *holders, const bool *is_part)
{
    queued_waits waits = {0};
    queue_user_waits(holders, is_part, &waits);
    queues_walk(&holders->walk, &waits);
    vec_deinit(&waits);
    vec_each (wait, &holders->locks->kernel_waits)
        if (is_part[wait->row])
            walk_kernel_wait(holders, wait);
}

void holders_find(struct holders *holders, const struct lock_row *ranked, bool by_site, size_t most,
                  culprit_list *culprits)
{
    const struct locks *locks = holders->locks;
    AUTO_FREE bool *is_part = xzalloc(locks->rows.count + 1, sizeof(bool));
    charge_list all = {0}, held = {0};
    suspect_list suspects = {0};
    vec_each (row, &locks->rows)
        is_part[table_id(&locks->rows, row)] = locks_are_merged(locks, row, ranked, by_site);
    choose_stops(holders, ranked, is_part);
    walk_waits(holders, is_part);
    holders->charged += (double)ranked->waits.total;
    holders->inferred += holders->walk.inferred;
    holders->divided += holders->walk.divided;
    walk_take_charges(&holders->walk, &all);
    vec_each (charge, &all)
        if (charge->sample == NO_SAMPLE || holders->stops[charge->sample])
            vec_push(&held, *charge);
    lineup_divide(&holders->lineup, &held, NULL, &suspects);
    for (size_t i = 0; i < MIN(suspects.count, most) &&
                       suspects.items[i].time > SMALLEST_SHARE * (double)ranked->waits.total;
         i++) {
        vec_push(culprits, (struct culprit){0});
        culprit_init(vec_last(culprits), &holders->lineup, &suspects.items[i]);
    }
    vec_deinit(&all);
    vec_deinit(&held);
    vec_deinit(&suspects);
}
