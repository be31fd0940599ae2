/* How much sooner a run would end if some of its samples took no time. */
#pragma once

#include "analysis/causes/critical_path.h"

struct removal {
    const double *by_sample; /* the share of each that goes, from 0 to 1 */
    const bool *by_life;     /* threads whose running all goes */
    const bool *is_lock;     /* by sample */
};

/* In nanoseconds. */
double saving_estimate(const struct wakers *wakers, const struct critical_path *path,
                       const struct removal *removal);
