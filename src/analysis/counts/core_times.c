#include "analysis/counts/core_times.h"

#include "base/clock.h"

/* Events take turns at the scheduler's tick, which is a millisecond at the least. */
#define SAME_TIME (100 * MICROSECOND)

static void add_count(struct core_time *kind, const struct count *count)
{
    kind->has_several_groups |= kind->is_counted && (!count->group || count->group != kind->group);
    kind->shortest = kind->is_counted ? MIN(kind->shortest, count->running) : count->running;
    kind->time = MAX(kind->time, count->running);
    kind->group = count->group;
    kind->is_counted = true;
}

static bool may_have_taken_turns(const struct core_time *kind)
{
    return !kind->has_several_groups || kind->time - kind->shortest > SAME_TIME;
}

static void share_out(core_times *times, u64 enabled)
{
    u64 all = 0, in_turns = 0;
    vec_each (kind, times) {
        if (!kind->is_counted) /* the rest may well have been spent there */
            return;
        all += kind->time;
        in_turns += may_have_taken_turns(kind) ? kind->time : 0;
    }
    vec_each (kind, times)
        if (all && all < enabled && (!in_turns || may_have_taken_turns(kind)))
            kind->time += (u64)((unsigned __int128)(enabled - all) * kind->time /
                                (in_turns ? in_turns : all));
}

void core_times_find(core_times *times, const struct evlist *list, const struct counts *counts,
                     size_t place)
{
    u64 enabled = 0;
    for (size_t i = 0; i < list->events.count; i++) {
        const struct event *event = &list->events.items[i];
        const struct count *count = counts_at(counts, i, place);
        if (!event->is_on_some_cores)
            continue;
        struct core_time *kind = table_get(times, event_pmu_type(&event->attr));
        if (count->state == COUNT_READ)
            add_count(kind, count);
        enabled = MAX(enabled, count->enabled);
    }
    share_out(times, enabled);
}
