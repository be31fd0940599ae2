/* perf's options of `sched`, `lock` and `mem` that set nothing. */
#pragma once

#include "cli/options.h"

extern const struct option sched_latency_rows[], sched_timehist_rows[];
extern const struct option lock_table_rows[], lock_report_rows[], lock_contention_rows[];
extern const struct option mem_report_rows[];
