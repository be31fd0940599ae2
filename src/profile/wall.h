/* Time on a CPU and time waiting as one event, in nanoseconds. */
#pragma once

#include "profile/profile.h"

/*
 * Keeps the samples of two events, all as those of `waiting`. Each unit of `running`'s period
 * becomes `scale` nanoseconds, times its part's `unit_time` on a hybrid CPU. What lies at the
 * location `left_out` is dropped.
 */
void profile_join_events(struct profile *profile, u32 running, u32 waiting, double scale,
                         u32 left_out);
