/* What an answer is missing, in sentences. Each function appends only those that apply. */
#pragma once

#include "event/tally.h"
#include "formats/reader.h"
#include "profile/profile.h"

/* `busy_time` is what time spent throttled is compared with. */
void caveats_of_sampling(string_vec *caveats, const struct tally *tally, u64 busy_time);
/* `unwound_live` is whether ferv made the recording. */
void caveats_of_stacks(string_vec *caveats, const struct tally *tally, bool unwound_live);
/* Stacks that were found to be cut only as they were read. */
void caveats_of_profile(string_vec *caveats, const struct profile *profile);
/* Its gaps and losses, and kernel time that could not be sampled. */
void caveats_of_file(string_vec *caveats, const char *name, const struct recording *recording,
                     const struct reader_gaps *gaps, const struct tally *tally);

struct unnamed_module {
    const struct module *key; /* NULL for addresses in no module */
    u64 samples;
};

/* A zeroed one is empty. */
struct unnamed_tally {
    u64 samples, unnamed;
    TABLE(struct unnamed_module) modules;
};

void unnamed_add(struct unnamed_tally *tally, const struct function *function, u64 samples);
void unnamed_add_profile(struct unnamed_tally *tally, const struct profile *profile,
                         struct symbolizer *symbolizer);
void unnamed_deinit(struct unnamed_tally *tally);
void caveats_of_names(string_vec *caveats, const struct unnamed_tally *tally);
