/* A report as perf's table or as JSON. One list of columns serves both. */
#pragma once

#include "view/json.h"
#include "view/report/graph_text.h"

struct report_style {
    bool shows_samples, shows_period;
    bool is_bare;          /* rows only, with no comment lines */
    const char *separator; /* NULL for aligned columns */
    size_t name_width;
    bool has_colour;
    struct graph_style graph;
};

void report_print_text(struct out *out, const struct report_style *style, struct report *report,
                       const char *event_name);
void report_print_json(struct json *json, const struct report_style *style, struct report *report,
                       const char *event_name);

void report_cell_put(buffer *line, const struct report_style *style, const struct sort_key *key,
                     const struct subject *subject);

/* The figures that come before a row's keys. */
struct figure_column {
    const char *heading, *json_name;
    int width;
    bool is_percent;
    bool (*is_shown)(const struct report_style *style, const struct report_options *options);
    u64 (*part)(const struct report_row *row);
    /* What a percent is of. */
    u64 (*whole)(const struct report *report, const struct report_row *row);
};

/* Ends with a column that has no heading. */
extern const struct figure_column figure_columns[];
