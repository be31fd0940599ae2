/* How much of the running went to a virtual machine's own work, in whichever thread. */
#pragma once

#include "analysis/stacks/selection.h"

struct runtime_time {
    bool is_known;              /* there was a virtual machine */
    double collector, compiler; /* in percent, with what they have the kernel do */
};

struct runtime_time runtime_time_of(const struct selection *selection);

/* Together they have most of it. */
static inline bool runtime_time_dominates(struct runtime_time time)
{
    return time.collector + time.compiler > 50;
}
