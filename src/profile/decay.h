/* Keeps a live profile recent and small. */
#pragma once

#include "profile/profile.h"

/*
 * Adds the samples of `from`, each with the chance `kept`. Thinning at random keeps counts whole
 * and shares unbiased, and lets old stacks vanish. Both must number their locations alike.
 */
void profile_merge(struct profile *to, const struct profile *from, double kept, u64 *seed);
