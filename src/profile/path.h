/* A recording's critical path, as new weights for its samples. */
#pragma once

#include "event/thread_time.h"

/* Some time of a wait that lies on it. */
struct path_piece {
    u64 sample;
    struct interval interval;
};

/* Time on it that no sample stands for. */
struct path_gap {
    u64 time, length;
    i32 pid, tid;
    bool is_running; /* else the thread's state is unknown, as while it starts and exits */
};

/* Samples have the numbers of a `struct history`. A zeroed path is empty. */
struct path {
    u64_vec weights;               /* by sample, in nanoseconds */
    VEC(struct path_piece) pieces; /* by sample and time */
    VEC(struct path_gap) gaps;     /* by time */
};

static inline void path_deinit(struct path *path)
{
    vec_deinit(&path->weights);
    vec_deinit(&path->pieces);
    vec_deinit(&path->gaps);
}
