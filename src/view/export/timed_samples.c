#include "view/export/timed_samples.h"

#include "base/clock.h"

/* Long waits are cut into pieces of this length, or longer ones if that would make too many. */
#define FINEST_GRAIN MILLISECOND
#define MOST_PIECES 100000

static void add(timed_samples *samples, u64 time, u64 period, u32 entry)
{
    vec_push(samples, (struct timed_sample){time, period, entry, (u32)samples->count});
}

static void add_wait(timed_samples *samples, struct stretches stretches, u32 entry, u64 grain)
{
    const struct stretch *first = NULL; /* of those that the latest sample holds whole */
    vec_each (stretch, &stretches) {
        if (first && stretch->start >= first->start && stretch->end - first->start <= grain) {
            vec_last(samples)->time = MAX(vec_last(samples)->time, stretch->end);
            vec_last(samples)->period += stretch->time;
            continue;
        }
        first = stretch;
        for (u64 i = 0, pieces = stretch->time / grain + 1; i < pieces; i++)
            add(samples, stretch->start + part_of(stretch->end - stretch->start, i + 1, pieces),
                part_of(stretch->time, i + 1, pieces) - part_of(stretch->time, i, pieces), entry);
    }
}

static int compare_samples(const void *left, const void *right, void *selection)
{
    const struct timed_sample *a = left, *b = right;
    i32 first = selection_context(selection, a->entry)->key.tid,
        second = selection_context(selection, b->entry)->key.tid;
    return first != second      ? COMPARE(first, second)
           : a->time != b->time ? COMPARE(a->time, b->time)
                                : COMPARE(a->order, b->order);
}

void timed_samples_list(const struct selection *selection, const u32_vec *leaves,
                        timed_samples *samples)
{
    const struct profile *profile = selection->profile;
    unsigned __int128 waited = 0;
    vec_each (stretch, &profile->stretches)
        waited += stretch->time;
    u64 grain = (u64)MIN(MAX(waited / MOST_PIECES, FINEST_GRAIN), UINT64_MAX);
    vec_each (moment, &profile->moments) {
        if (leaves->items[moment->entry] == NOT_SELECTED)
            continue;
        if (moment->stretches && !selection->by_samples)
            add_wait(samples, moment_stretches(profile, moment), moment->entry, grain);
        else
            add(samples, moment->time, moment->period, moment->entry);
    }
    if (samples->count)
        qsort_r(samples->items, samples->count, sizeof(*samples->items), compare_samples,
                (void *)selection);
}

size_t timed_samples_thread_end(const struct selection *selection, const timed_samples *samples,
                                size_t first)
{
    i32 tid = selection_context(selection, samples->items[first].entry)->key.tid;
    while (first < samples->count &&
           selection_context(selection, samples->items[first].entry)->key.tid == tid)
        first++;
    return first;
}
