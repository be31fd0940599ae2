/* The few things that a profile says first: its hottest functions, how they are reached, and lines.
 */
#pragma once

#include "analysis/calls/bursts.h"
#include "analysis/calls/call_study.h"
#include "analysis/verdict/cause.h"
#include "analysis/verdict/evidence.h"
#include "analysis/verdict/runtime_time.h"
#include "profile/core_shares.h"

#define SUMMARY_FUNCTIONS 5
#define SUMMARY_LINES 3
#define SUMMARY_WAITS 3
#define SUMMARY_PROCESSES 5

struct hot_function {
    u32 function;
    double percent;
    bool is_gap;         /* the row of time that no sample saw */
    u32_vec callers;     /* the heaviest path, from the nearest caller up */
    double path_percent; /* the share of the function's samples that take all of it */
};

struct hot_line {
    const char *file;
    u32 line, function;
    double percent;
    char *text; /* NULL if the source is not at hand */
};

/* The processes that have one command line. */
struct process_group {
    const char *key;
    u32 processes, threads;
    u64 ran;
    double charged; /* of the inquiry's whole */
    char *brief;    /* only the first few have it */
};

struct summary {
    u32 event;
    struct weight total;
    core_shares cores;
    struct runtime_time runtime;
    VEC(struct hot_function) functions;
    VEC(struct hot_line) lines;
    bool has_script_lines; /* they are the user's, each with the library code that it calls */

    bool has_verdict;
    enum bound bound;
    struct evidence evidence;
    struct inquiry inquiry;
    struct cause cause;
    struct bursts bursts; /* none where calls were timed */
    struct call_study calls;
    const struct call_choice
        *choice;             /* if one is made, there is no verdict: that is of all the time */
    VEC(struct place) waits; /* those that the verdict is about first, and then the longest */
    TABLE(struct process_group) processes; /* by their running; not to be looked up */
    u32 process_count;
};

/* It must stay where it is. Of the first event that has samples, and of the profile's history. Adds
 * to `caveats` if a source file has changed. */
void summary_build(struct summary *summary, const struct recording *recording,
                   struct profile *profile, struct symbolizer *symbolizer,
                   const struct sample_filter *filter, string_vec *caveats);
void summary_deinit(struct summary *summary);
