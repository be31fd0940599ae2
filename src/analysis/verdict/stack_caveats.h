/* Why stacks are cut, in sentences. Each function appends only those that apply. */
#pragma once

#include "event/tally.h"
#include "profile/profile.h"

/* `unwound_live` is whether ferv made the recording. */
void caveats_of_stacks(string_vec *caveats, const struct tally *tally, bool unwound_live);
/* Stacks that were found to be cut only as they were read. */
void caveats_of_profile(string_vec *caveats, const struct profile *profile);
