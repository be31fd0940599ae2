/* One run of a target under counters. */
#pragma once

#include "capture/control/control_channel.h"
#include "capture/counting/event_choice.h"
#include "capture/perf/counters.h"

struct count_request {
    struct target target;
    string_vec cgroups;   /* to count each of */
    struct evlist events; /* empty for the default */
    struct event_choice choice;
    enum count_split split; /* none, CPUs or threads */
    enum sampler_choice sampler;
    bool ignores_children;
    bool keeps_stdout;            /* for a recording: the command prints to standard error */
    u64 delay, duration;          /* the delay may be DELAY_UNTIL_ENABLED */
    u64 interval, interval_limit; /* 0 for none */
    const char *control_spec;
    struct control_channel control; /* count_prepare() opens it, and it serves every run */
    bool announces_delay;           /* as it always does where it waits to be enabled */
    bool wants_all_cpu_time;        /* the command's, even where only a part of it was counted */
};

struct count_reading {
    const struct counts *total;    /* since the start */
    const struct counts *interval; /* since the last reading */
    u64 elapsed;                   /* with the time for which the events were off */
    bool is_whole;                 /* they never were */
    bool is_last;
};

struct count_sink {
    /* At the end of each interval, and of the run. */
    void (*add)(void *context, const struct count_reading *reading);
    void *context;
};

struct count_result {
    int exit_code;
    bool was_interrupted;
};

/* Checks the target, and changes the events to what will really be counted. Call it once. */
struct error *count_prepare(struct count_request *request, const struct diag *diag) MUST_CHECK;
struct error *count_run(struct count_request *request, const struct diag *diag,
                        const struct count_sink *sink, struct count_result *result) MUST_CHECK;
void count_request_deinit(struct count_request *request);
