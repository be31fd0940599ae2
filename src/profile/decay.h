/* Keeps a live profile recent and small. */
#pragma once

#include "profile/profile.h"

/*
 * Adds the samples of `from`, each with the chance `kept`. Thinning at random keeps counts whole
 * and shares unbiased, and lets old stacks vanish. But one long wait would come and go by chance,
 * so a period of `steady_from` or more is just scaled. Both must number their locations alike.
 */
void profile_merge(struct profile *to, const struct profile *from, double kept, u64 steady_from,
                   u64 *seed);
