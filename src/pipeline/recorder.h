/* One recording from start to finish: rings to file. */
#pragma once

#include "arch/arch.h"
#include "base/diag.h"
#include "capture/permits.h"
#include "capture/sampling.h"
#include "capture/target.h"
#include "event/tally.h"

struct record_request {
    struct target target;
    struct evlist events; /* empty for the default */
    struct sampling sampling;
    const char *output;
    u32 compression_level; /* 0 for none */
    u64 delay, duration;
    bool is_read_back;         /* by the same command, which then says what it holds */
    bool keeps_stdout;         /* the command's output goes to standard error */
    bool with_counts;          /* counters run beside it, for the verdict */
    char *const *command_line; /* ferv's own, for the header */
};

struct record_result {
    struct tally tally; /* the caller deinits it */
    u64 file_size;
    u64 busy_time; /* CPU time of the target, or else the length of the run */
    int exit_code;
};

/* Fits the request's events to this machine, and configures them for sampling. */
struct error *record_request_settle(struct record_request *request, const struct arch *arch,
                                    const struct permits *permits,
                                    const struct diag *diag) MUST_CHECK;
/* Changes the request's events and target to what was really recorded. */
struct error *record_run(struct record_request *request, const struct diag *diag,
                         struct record_result *result) MUST_CHECK;
void record_request_deinit(struct record_request *request);
