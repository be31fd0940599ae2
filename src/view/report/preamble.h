/* The comment lines above a report's headings. */
#pragma once

#include "view/report/columns.h"

void report_print_preamble(struct out *out, const struct report_style *style,
                           const struct report *report, const struct evlist *events);

/* perf's start of the whole output. It names the value of each hidden column. */
void report_print_perfs_start(struct out *out, const struct report_style *style,
                              const struct sample_filter *filter, bool follows_header, u64 lost);

/* As perf shortens a number of samples: "999 ", "12K". */
void rough_count_put(buffer *line, u64 count);
