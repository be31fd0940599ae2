#include "capture/heap/ranges.h"

u64 ranges_add(ranges *set, struct range range)
{
    if (range.end <= range.start)
        return 0;
    vec_reserve(set, 1);
    size_t after = vec_count_up_to(set, start, range.end), first = after;
    u64 held = 0;
    for (; first && set->items[first - 1].end >= range.start; first--)
        held += set->items[first - 1].end - set->items[first - 1].start;
    if (first < after)
        range = (struct range){MIN(range.start, set->items[first].start),
                               MAX(range.end, set->items[after - 1].end)};
    if (first + 1 != after)
        memmove(set->items + first + 1, set->items + after, (set->count - after) * sizeof(range));
    set->items[first] = range;
    set->count = set->count + 1 - (after - first);
    return range.end - range.start - held;
}

bool ranges_hold(const ranges *set, u64 address)
{
    size_t after = vec_count_up_to(set, start, address);
    return after && address < set->items[after - 1].end;
}

void ranges_copy(ranges *copy, const ranges *set)
{
    vec_each (range, set)
        vec_push(copy, *range);
}
