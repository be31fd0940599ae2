/* The options of stat, stat record and stat report. */
#pragma once

#include "cli/options.h"
#include "pipeline/live/counting.h"
#include "view/counts/count_style.h"

#define RUNS_FOREVER UINT64_MAX

struct stat_settings {
    struct count_request request;
    struct count_style style;
    enum count_split split; /* as it is shown */
    u64 runs;
    const char *before, *after; /* shell commands, around each run */
    const char *output;
    int log_fd; /* 0 for none */
    bool appends, compares, syncs;
    bool scales, leaves_unmerged;
    bool has_summary, leaves_summary_unmarked, refuses_only_metrics;
    bool is_quiet, is_verbose;
    bool is_called_perf;
    const char *recording; /* what stat record writes, or stat report reads; else NULL */
    bool force;
};

/* Each is for a struct stat_settings. */
extern const struct option stat_counting_options[];
extern const struct option stat_layout_options[];
extern const struct option stat_output_options[];
extern const struct option stat_record_options[];
extern const struct option stat_report_options[];

void stat_settings_init(struct stat_settings *settings, bool is_called_perf);
void stat_settings_deinit(struct stat_settings *settings);

struct error *stat_settings_check_layout(const struct stat_settings *settings) MUST_CHECK;
/* That too, and then it completes the request. */
struct error *stat_settings_settle(struct stat_settings *settings) MUST_CHECK;
