#include "pipeline/live/slice.h"

#define SHORTEST_LONG_RUN MILLISECOND
#define LONGER_BY 8
#define RUNS_REMEMBERED 32

_Static_assert(SLICE_INTERVALS > STATE_BLOCKED, "a merged slice has an interval for each state");

u64 slice_next_length(u64 length, u64 intervals, u64 elapsed)
{
    double load = (double)intervals / (MOST_INTERVALS_A_SECOND * ns_to_seconds(elapsed));
    return load > 1      ? MIN(length * 2, LONGEST_SLICE_TIME)
           : load < 0.25 ? MAX(length / 2, SLICE_TIME)
                         : length;
}

bool slice_run_stands_out(u64 *usual, u64 time)
{
    bool stands_out = time >= SHORTEST_LONG_RUN && time / LONGER_BY > *usual;
    *usual = *usual - *usual / RUNS_REMEMBERED + time / RUNS_REMEMBERED;
    return stands_out;
}

bool slice_has_room(const struct slice *slice, const struct interval *next, u64 length)
{
    return !slice->count || (next->start == slice->items[slice->count - 1].end &&
                             next->end - slice->items[0].start <= length);
}

static void merge(struct slice *slice, const struct interval *next)
{
    struct interval *sum = &slice->items[next->state];
    sum->time += next->time;
    sum->turns += next->turns;
    sum->cpu = next->cpu;
    if (next->state == STATE_BLOCKED && next->time >= slice->longest_blocked) {
        slice->longest_blocked = next->time;
        sum->ending = next->ending;
    }
    array_each (item, slice->items)
        item->end = next->end;
}

void slice_add(struct slice *slice, const struct interval *next)
{
    if (slice->count < SLICE_INTERVALS) {
        slice->items[slice->count++] = *next;
        return;
    }
    if (!slice->is_merged) {
        struct slice apart = *slice;
        for (u8 state = 0; state < SLICE_INTERVALS; state++)
            slice->items[state] = (struct interval){
                .start = apart.items[0].start, .ending = UNKNOWN_ENDING, .state = state};
        array_each (item, apart.items)
            merge(slice, item);
        slice->is_merged = true;
    }
    merge(slice, next);
}
