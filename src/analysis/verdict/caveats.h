/* What an answer is missing, in sentences. Each function appends only those that apply. */
#pragma once

#include "event/tally.h"
#include "formats/reader.h"

/* `busy_time` is what time spent throttled is compared with. */
void caveats_of_sampling(string_vec *caveats, const struct tally *tally, u64 busy_time);
/* Its gaps and losses, and kernel time that could not be sampled. */
void caveats_of_file(string_vec *caveats, const char *name, const struct recording *recording,
                     const struct reader_gaps *gaps, const struct tally *tally);
