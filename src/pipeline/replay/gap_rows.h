/* Puts the gaps of a recording's books into its profile, as rows that have time but no samples. */
#pragma once

#include "formats/recording.h"
#include "profile/core_shares.h"

struct gap_rows_setup {
    const struct recording *recording;
    struct machine *machine;
    const struct sample_filter *filter;
    /* Of all the first event's samples; and by part, on a hybrid CPU. */
    u64 periods;
    const core_shares *parts;
};

/* Returns the location of the time that a thread's life does not include, or LOCATION_CUT. */
u32 gap_rows_add(struct profile *profile, const struct gap_rows_setup *setup);
