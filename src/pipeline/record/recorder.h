/* One recording from start to finish: a live session into a file. */
#pragma once

#include "arch/arch.h"
#include "base/diag.h"
#include "capture/permits.h"
#include "capture/process/target.h"
#include "capture/sampling.h"
#include "event/tally.h"
#include "pipeline/live/request.h"

struct record_result {
    struct tally tally; /* the caller deinits it */
    struct books books; /* the same */
    u64 samples;        /* that were written, which may be fewer than the tally has */
    u64 file_size;      /* of all files together */
    u64 wakes;          /* how often it has woken to take records */
    u64 busy_time;      /* CPU time of the target, or else the length of the run */
    int exit_code;
};

/* Changes the request's events and target to what was really recorded. */
struct error *record_run(struct record_request *request, const struct diag *diag,
                         struct record_result *result) MUST_CHECK;
