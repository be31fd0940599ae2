/*
 * How long a task ran on each kind of core of a hybrid CPU. The kernel does not say: an event is
 * enabled all the while, and stands still both on other cores and while it waits for a counter.
 * The event that ran longest on a kind gives the least that it can be. What those leave of the
 * enabled time goes to the kinds whose events took turns.
 */
#pragma once

#include "event/counts.h"
#include "event/evlist.h"

struct core_time {
    u32 key; /* the type of its PMU */
    u64 time;
    u64 shortest; /* running time of any of its events */
    u32 group;
    bool has_several_groups, is_counted;
};

typedef TABLE(struct core_time) core_times;

void core_times_find(core_times *times, const struct evlist *list, const struct counts *counts,
                     size_t place);
