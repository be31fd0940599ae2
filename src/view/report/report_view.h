/* A report as perf's table or as JSON. One list of columns serves both. */
#pragma once

#include "view/json.h"
#include "view/report/columns.h"

/* `events` has the names of the report's. */
void report_print_text(struct out *out, const struct report_style *style, struct report *report,
                       const struct evlist *events);
void report_print_json(struct json *json, const struct report_style *style, struct report *report,
                       const struct evlist *events);
