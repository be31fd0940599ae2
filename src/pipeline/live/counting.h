/* One run of a target under counters. */
#pragma once

#include "capture/perf/counters.h"

struct count_request {
    struct target target;
    struct evlist events; /* empty for the default */
    unsigned detail;
    enum count_split split;
    enum sampler_choice sampler;
    bool ignores_children;
    u64 delay, duration;
    u64 interval, interval_limit; /* 0 for none */
};

struct count_sink {
    /* Gets each interval's own counts, or with no interval those of the whole run. */
    void (*add)(void *context, const struct counts *counts, u64 elapsed);
    void *context;
};

struct count_result {
    int exit_code;
    bool was_interrupted;
};

/* Checks the target, and changes the events to what will really be counted. Call it once. */
struct error *count_prepare(struct count_request *request, const struct diag *diag) MUST_CHECK;
struct error *count_run(const struct count_request *request, const struct diag *diag,
                        const struct count_sink *sink, struct count_result *result) MUST_CHECK;
void count_request_deinit(struct count_request *request);
