/* All that is said of a recording's timed calls, function by function. */
#pragma once

#include "analysis/calls/contrast.h"
#include "analysis/calls/lengths.h"

#define SLOWEST_CALLS 5
#define SLOW_FACTOR 3 /* times the median, unless the user says which calls are slow */

struct function_study {
    const struct timed_function *function;
    char *name;
    u64 count, nested; /* all; those made inside another on their thread */
    u64 by_end[CALL_END_COUNT];
    u64 cost, cost_inside; /* see `struct timed_function`; less if most calls were shorter */

    /* These are of the calls that were timed, and 0 if there are none. */
    u64 timed, total;
    u64 median, p90, p99, p999, longest;
    length_buckets histogram;
    u64 slow_from; /* UINT64_MAX if none stands out */
    span_list slow;
    struct contrast contrast; /* if any are slow */
    span_list hung;           /* those that had not returned, and are slower still */
    struct contrast hang;

    call_list slowest; /* also those that are open, the longest first */
};

struct call_study {
    const struct call_log *log;
    const struct history *history;
    VEC(struct function_study) functions;
};

/* The inquiry must outlive it. It adds to `caveats`. */
void call_study_init(struct call_study *study, struct inquiry *inquiry,
                     const struct recording *recording, const struct call_choice *choice,
                     string_vec *caveats);
/* A zeroed one too. */
void call_study_deinit(struct call_study *study);
