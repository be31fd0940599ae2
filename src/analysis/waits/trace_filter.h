/* Which of the things that `trace` hears of count, by when and where they happen. */
#pragma once

#include "base/vec.h"

/* A zeroed one accepts all. */
struct trace_filter {
    u64 from;
    i32_vec pids, tids; /* if either has any, only these */
    i32_vec cpus;
    i32_vec excluded; /* processes or threads */
};

static inline bool trace_filter_accepts(const struct trace_filter *filter, u64 time, i32 pid,
                                        i32 tid, i32 cpu)
{
    return time >= filter->from && !i32_vec_contains(&filter->excluded, pid) &&
           !i32_vec_contains(&filter->excluded, tid) &&
           (!filter->cpus.count || i32_vec_contains(&filter->cpus, cpu)) &&
           (!(filter->pids.count + filter->tids.count) || i32_vec_contains(&filter->pids, pid) ||
            i32_vec_contains(&filter->tids, tid));
}

static inline void trace_filter_deinit(struct trace_filter *filter)
{
    vec_deinit(&filter->pids);
    vec_deinit(&filter->tids);
    vec_deinit(&filter->cpus);
    vec_deinit(&filter->excluded);
}
