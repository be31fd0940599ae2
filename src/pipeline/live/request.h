/* What is to be sampled, for a recording or a live view. */
#pragma once

#include "arch/arch.h"
#include "base/clock.h"
#include "base/diag.h"
#include "capture/control/control_channel.h"
#include "capture/live_source.h"
#include "capture/permits.h"

/* How a recording is cut up and kept within bounds. Zero means one file, with all in it. */
struct output_plan {
    bool keeps_latest; /* samples wait in memory, where new ones push out the oldest */
    u64 kept_size;     /* of those, for each CPU that has had any */
    bool switches;     /* to a new file: on SIGUSR2, and at any of the next three */
    u64 switch_size, switch_time;
    string_vec switch_events; /* each as for -e */
    u64 most_files;
    u64 most_size; /* at which the recording stops */
    bool has_timestamp;
};

struct record_request {
    struct target target;
    struct evlist events; /* empty for the default */
    struct sampling sampling;
    enum sampler_choice sampler; /* once settled, SAMPLER_PTRACE if that is what is used */
    struct live_source *source;  /* owned; if NULL, it is chosen when the request is settled */
    const char *output;          /* once recorded, the name that the file has by then */
    struct kept_file *written;   /* owned; NULL until then, and for a pipe */
    u32 compression_level;       /* 0 for none */
    u64 delay, duration;         /* the first may be DELAY_UNTIL_ENABLED */
    u64_vec turns; /* with that, the times after the start at which to turn on and off by turns */
    const char *control; /* see control_open() */
    /* With that, gives a line of the answer to "evlist". The flag may be NULL. */
    void (*describe_event)(buffer *line, const struct event *event, const char *flag);
    struct output_plan plan;
    bool has_clock; /* the file's times are of the next, and not of CLOCK_MONOTONIC */
    clockid_t clock;
    u64 priority;         /* in the real-time class, for ferv itself; 0 for none */
    bool is_one_group;    /* all the events are */
    bool has_strict_rate; /* one that cannot be had is an error */
    bool writes_at_once;
    bool has_unasked_cpus;      /* see FACT_UNASKED_CPUS */
    bool notes_sample_times;    /* those of the first and the last, in the header */
    bool lists_all_build_ids;   /* also of files that have no sample */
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
