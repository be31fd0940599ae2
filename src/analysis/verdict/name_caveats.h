/* Why code has no name, in sentences. */
#pragma once

#include "profile/profile.h"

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
