/*
 * Rewrites a profile by the names in its stacks: drops samples and frames, and finds each sample's
 * parent, the caller that matches a pattern. Views then need not know. A second trimming changes
 * nothing more.
 */
#pragma once

#include <regex.h>

#include "profile/profile.h"

/* A zeroed one changes nothing. */
struct trimming {
    u64 max_stack;           /* the innermost frames to keep; 0 for all */
    regex_t *opaque;         /* these are charged for what they call; may be NULL */
    regex_t *parents;        /* may be NULL */
    bool takes_outer_parent; /* of several in one stack */
    bool hides_unnamed;      /* samples and frames */
    bool hides_kernel, hides_user;
    bool hides_cuts; /* a stack that was cut has its last frame as a root */
};

bool trimming_needs_stacks(const struct trimming *trimming);
/* The profile must keep no order. Whatever points into it is stale afterwards. */
void trimming_apply(const struct trimming *trimming, struct profile *profile,
                    struct symbolizer *symbolizer);
