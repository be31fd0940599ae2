/* The time inside some calls, as a filter of samples. A zeroed one is off. */
#pragma once

#include "profile/filter.h"

struct call_range {
    u64 start, end;
    u64 return_address;
    bool is_of_task;
};

struct thread_ranges {
    i32 key;                       /* its tid */
    VEC(struct call_range) ranges; /* in order, and apart */
};

struct call_ranges {
    bool is_on;
    TABLE(struct thread_ranges) threads;
};

/* It sorts `calls`. */
void call_ranges_init(struct call_ranges *ranges, const struct call_log *log, call_list *calls);
void call_ranges_deinit(struct call_ranges *ranges);

/* As filter_clip_sample(). */
bool call_ranges_clip_sample(const struct call_ranges *ranges, struct record *record,
                             struct clipped_intervals *clipped);

/* By thread, and then in order of time, a call before those that it makes. */
void calls_sort(call_list *calls);
