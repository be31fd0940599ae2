/*
 * Slow requests, with no function named. A thread that keeps returning to one idle wait works in
 * turns. A burst is one of a few turns that are far longer than the rest.
 */
#pragma once

#include "analysis/calls/contrast.h"

/* A zeroed one has found none. */
struct bursts {
    const struct place *home; /* the wait between the turns; NULL if there are no bursts */
    u64 turns, median, longest;
    span_list slow;
    struct contrast contrast; /* it has at least one deed */
};

/* The inquiry must outlive it. Of several kinds of thread, those that lose most time to bursts. */
void bursts_find(struct bursts *bursts, struct inquiry *inquiry, const struct recording *recording);
void bursts_deinit(struct bursts *bursts);
