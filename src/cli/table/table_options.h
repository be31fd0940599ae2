/* The options that shape a table of samples, which `report` and `top` share. */
#pragma once

#include "analysis/stacks/trimming.h"
#include "cli/table/graph_option.h"
#include "view/report/columns.h"

/* Of `report` and `style`, the options set only a part: see table_plan.h. */
struct table_settings {
    struct report_options report;
    struct report_style style;
    struct trimming trimming;
    struct graph_request graph;
    struct sort_order fields;
    struct field_keys field_keys; /* of both orders */
    enum answer children, joins_groups;
    u64 time_quantum;
    bool as_perf;
};

extern const struct option table_options[]; /* for a struct table_settings */

option_setter set_table_order; /* struct sort_order */
option_setter set_number;      /* u64, which may be 0 */
option_setter set_pattern;     /* regex_t * */
option_setter set_percentage;  /* bool: it is relative */

/* Whether it has one of `table_options`, or a field, a pattern or a group. */
bool table_is_shaped(const struct table_settings *settings);
void table_settings_deinit(struct table_settings *settings);
