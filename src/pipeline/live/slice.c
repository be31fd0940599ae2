#include "pipeline/live/slice.h"

_Static_assert(SLICE_INTERVALS > STATE_BLOCKED, "a merged slice has an interval for each state");

bool slice_has_room(const struct slice *slice, const struct interval *next)
{
    return !slice->count || (next->start == slice->items[slice->count - 1].end &&
                             next->end - slice->items[0].start <= SLICE_TIME);
}

static void merge(struct slice *slice, const struct interval *next)
{
    struct interval *sum = &slice->items[next->state];
    sum->time += next->time;
    sum->turns += next->turns;
    sum->cpu = next->cpu;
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
                .start = apart.items[0].start, .ended_by = NO_THREAD, .state = state};
        array_each (item, apart.items)
            merge(slice, item);
        slice->is_merged = true;
    }
    merge(slice, next);
}
