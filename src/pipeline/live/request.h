/* What is to be sampled, for a recording or a live view. */
#pragma once

#include "arch/arch.h"
#include "base/diag.h"
#include "capture/live_source.h"
#include "capture/permits.h"

struct record_request {
    struct target target;
    struct evlist events; /* empty for the default */
    struct sampling sampling;
    enum sampler_choice sampler; /* once settled, SAMPLER_PTRACE if that is what is used */
    struct live_source *source;  /* owned; if NULL, it is chosen when the request is settled */
    const char *output;          /* once recorded, the name that the file has by then */
    struct kept_file *written;   /* owned; NULL until then, and for a pipe */
    u32 compression_level;       /* 0 for none */
    u64 delay, duration;
    bool is_read_back;          /* by the same command, which then says what it holds */
    bool keeps_stdout;          /* the command's output goes to standard error */
    bool with_counts;           /* counters run beside it, for the verdict */
    bool omits_cmdlines;        /* no process's arguments are written, nor ferv's own */
    bool omits_source;          /* nor any lines of scripts */
    string_vec timed_functions; /* the names of those whose calls are to be timed */
    char *const *command_line;  /* ferv's own, for the header */
    /* What the source did not see, in sentences, once it has stopped. May be NULL. */
    const string_vec *omissions;
};

/* Chooses the source, fits the events to it and to this machine, and configures them. */
struct error *record_request_settle(struct record_request *request, const struct arch *arch,
                                    const struct permits *permits,
                                    const struct diag *diag) MUST_CHECK;
void record_request_deinit(struct record_request *request);
