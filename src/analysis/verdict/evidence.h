/* Gathers what the verdict rests on from a recording and its profile, which has threads and stacks.
 */
#pragma once

#include "analysis/causes/inquiry.h"
#include "analysis/verdict/verdict.h"

/* Returns false if the recording does not know its target's times. */
bool evidence_gather(struct evidence *evidence, struct inquiry *inquiry,
                     const struct recording *recording);
