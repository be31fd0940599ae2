/* Why code has no name, in sentences. */
#pragma once

#include "profile/profile.h"

struct unnamed_module {
    struct {
        const struct module *module; /* NULL for addresses in no module */
        u64 event;
    } key;
    u64 period;
};

/* Periods, as a table's shares are. */
struct unnamed_event {
    u64 all, unnamed, folded, doubtful;
};

/* A zeroed one is empty. */
struct unnamed_tally {
    const struct sample_filter *filter; /* may be set first, for unnamed_add_profile() */
    const struct evlist *names;         /* may be set, to say which event a share is of */
    bool folds;                         /* may be set: an interpreter's own names are not missed */
    VEC(struct unnamed_event) events;
    TABLE(struct unnamed_module) modules;
};

void unnamed_add(struct unnamed_tally *tally, const struct function *function, u32 event,
                 u64 period);
void unnamed_add_profile(struct unnamed_tally *tally, const struct profile *profile,
                         struct symbolizer *symbolizer);
void unnamed_deinit(struct unnamed_tally *tally);
void caveats_of_names(string_vec *caveats, const struct unnamed_tally *tally);

/* The sentences about one profile, as a run of a list. Set the first three, as in a tally. */
struct name_caveats {
    const struct sample_filter *filter;
    const struct evlist *events;
    bool folds;
    size_t first, count;
};

/* Adds them; or replaces them, for a profile whose weights have changed since. */
void name_caveats_update(struct name_caveats *own, string_vec *caveats,
                         const struct profile *profile, struct symbolizer *symbolizer);
