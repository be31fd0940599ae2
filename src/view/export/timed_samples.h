/* The selected samples, for the formats that have a time axis. */
#pragma once

#include "analysis/stacks/name_tree.h"

struct timed_sample {
    u64 time, period;
    u32 entry, order;
};

typedef VEC(struct timed_sample) timed_samples;

/*
 * Each thread's are together, and in order of time. Other tools put all of a sample at its time, so
 * a wait that is weighed by its length becomes many short samples, wherever its intervals lie.
 */
void timed_samples_list(const struct selection *selection, const u32_vec *leaves,
                        timed_samples *samples);
/* Where the thread whose samples start at `first` ends. */
size_t timed_samples_thread_end(const struct selection *selection, const timed_samples *samples,
                                size_t first);
