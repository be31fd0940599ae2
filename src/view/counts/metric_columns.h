/* --metric-only: a column for each ratio, and a line for each place. */
#pragma once

#include "view/counts/count_style.h"

/* Whether there is any column. Rates are left out, as in perf, unless -M has named them. */
bool metric_columns_exist(const struct count_style *style, const struct count_table *table);
void metric_columns_print_heading(const struct count_printer *printer);
void metric_columns_print(const struct count_printer *printer);
