/* Several recordings side by side, as the table of `perf diff` or as JSON. */
#pragma once

#include "analysis/stacks/baseline.h"
#include "view/report/report_view.h"

struct baseline_style {
    const struct sort_order *order;
    char *const *paths;
    const char *separator; /* NULL for aligned columns */
    bool shows_periods, shows_formula;
    bool is_bare;   /* no comment lines */
    bool omits_new; /* rows that the baseline lacks, or alone has */
    u64 most_rows;  /* 0 for all */
};

/* Adds the rows of one file's report. */
void baseline_add_report(struct baseline *baseline, size_t file, const struct report *report);

void baseline_print_text(struct out *out, const struct baseline_style *style,
                         const struct baseline *baseline, const char *event_name);
/* One object. */
void baseline_print_json(struct json *json, const struct baseline_style *style,
                         const struct baseline *baseline, const char *event_name);
