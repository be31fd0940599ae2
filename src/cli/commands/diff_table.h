/* The form of `diff` that prints perf's table: any number of recordings, by any keys. */
#pragma once

#include "cli/reading.h"
#include "view/report/baseline_view.h"

struct table_request {
    bool is_wanted; /* an option has asked for it */
    struct contrast_method method;
    struct report_options report;
    struct baseline_style style;
    u64 ranking_file;
    bool as_json, as_wall_time;
};

#define TABLE_REQUEST_DEFAULTS                                                                     \
    {                                                                                              \
        .ranking_file = 1                                                                          \
    }

extern const struct option diff_table_options[]; /* for a struct table_request */
option_setter set_contrast, set_ranking_file;    /* the same */

/* Whether the two recordings' samples are of one thing, and so can be compared. */
bool events_are_alike(const struct event *a, const struct event *b);
struct error *incomparable(const struct event *a, const struct event *b) MUST_CHECK;

/* `paths` ends with NULL, and the first is the baseline. */
struct error *diff_table_print(struct table_request *request, struct reading_settings *settings,
                               char *const *paths) MUST_CHECK;
