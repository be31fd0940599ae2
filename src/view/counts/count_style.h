/* How counts are laid out, and the pieces that all of those layouts share. */
#pragma once

#include "analysis/counts/count_table.h"
#include "view/json.h"

struct count_style {
    const char *separator; /* NULL unless -x */
    bool as_json;
    bool groups_digits;
    bool is_repeated;
    bool hides_parts;   /* those that have a sum */
    const char *cgroup; /* may be NULL */
    bool is_perfs;      /* byte for byte, and with no reading under the table */
    bool has_only_metrics;
    bool lists_runs;
    bool marks_summary;  /* under -x, in the column of the intervals' times */
    bool always_heads;   /* each interval, and not every 25th */
    bool hides_cpu_time; /* the lines for user and sys */
};

struct count_printer {
    struct out *out;
    const struct count_style *style;
    const struct count_table *table;
    bool is_interval;
    u64 elapsed;
};

static inline bool count_style_is_text(const struct count_style *style)
{
    return !style->separator && !style->as_json;
}

/* Whole numbers stay whole; others get two decimals. */
void count_put(buffer *line, const struct count_style *style, double value, bool is_whole,
               int width);

bool count_row_is_shown(const struct count_style *style, const struct count_row *row);
/* NULL for none. */
const char *count_row_cgroup(const struct count_printer *printer, const struct count_row *row);
int count_metric_decimals(const struct count_style *style, const struct count_row *row);
/* `unit` is the row's, or the one that it would have. */
const char *count_metric_label(const struct count_style *style, const struct count_row *row,
                               const char *unit);

/* Starts a line of text or of fields with the interval's time and the row's place. */
void count_line_start(const struct count_printer *printer, const struct count_row *row);
/* The same for an object of JSON, which it opens. */
void count_object_start(const struct count_printer *printer, const struct count_row *row,
                        struct json *json);
