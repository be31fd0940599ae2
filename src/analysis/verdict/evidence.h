/* Gathers what the verdict rests on from a recording and its profile, which has threads and stacks.
 */
#pragma once

#include "analysis/verdict/verdict.h"
#include "formats/recording.h"

/* The waits of one kind, call and call site. */
struct wait_place {
    struct {
        const char *label;
        u32 kind, function; /* the site's, or NO_FRAME */
    } key;
    u32 frame;
    u64 time;
};

typedef TABLE(struct wait_place) wait_places;

/* Returns false if the recording does not know its target's times. `places` come out sorted. */
bool evidence_gather(struct evidence *evidence, wait_places *places,
                     const struct recording *recording, const struct profile *profile,
                     struct symbolizer *symbolizer);
