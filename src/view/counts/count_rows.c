#include "view/counts/count_rows.h"

#include <math.h>

#include "base/printable.h"

#define VALUE_WIDTH 18
#define NAME_WIDTH 32
#define METRIC_WIDTH 36
#define PERF_METRIC_WIDTH 35
#define UNIT_WIDTH 4

static const char *missing_value(const struct count_row *row)
{
    return row->value.count ? NULL : row->is_unsupported ? "<not supported>" : "<not counted>";
}

static void put_value(buffer *line, const struct count_style *style, const struct count_row *row,
                      int width)
{
    if (missing_value(row))
        buffer_printf(line, "%*s", width, missing_value(row));
    else
        count_put(line, style, row->value.mean, row->event->scale == floor(row->event->scale),
                  width);
}

static int unit_width(const struct count_printer *printer)
{
    size_t width = UNIT_WIDTH;
    vec_each (row, &printer->table->rows)
        width = MAX(width, printer->style->is_perfs ? strlen(row->event->unit) : 0);
    return (int)width;
}

/* The caller frees. */
static char *unit_of_metric(const struct count_style *style, const struct count_row *row)
{
    if (!row->metric_unit)
        return xstrdup("");
    return xasprintf("%s%s", row->event->metric && row->metric_is_percent ? "%  " : "",
                     count_metric_label(style, row, row->metric_unit));
}

static void put_text_metric(buffer *line, const struct count_style *style,
                            const struct count_row *row)
{
    AUTO_BUFFER text = {0};
    AUTO_FREE char *unit = unit_of_metric(style, row);
    int decimals = count_metric_decimals(style, row);
    bool is_wide = row->event->metric || (style->is_perfs && decimals != 2);
    bool has_sign = row->metric_is_percent && !row->event->metric;
    if (row->metric_unit)
        buffer_printf(&text, " # %*.*f%s %s", is_wide ? 8 : 7, decimals, row->metric,
                      has_sign  ? "%"
                      : is_wide ? ""
                                : " ",
                      unit);
    buffer_printf(line, "%-*s", style->is_perfs ? PERF_METRIC_WIDTH : METRIC_WIDTH,
                  buffer_as_text(&text));
}

static void print_text_row(const struct count_printer *printer, const struct count_row *row,
                           int units)
{
    const struct count_style *style = printer->style;
    buffer *line = &printer->out->text;
    const char *cgroup = count_row_cgroup(printer, row);
    bool is_narrow = style->is_perfs ? !row->value.count : cgroup != NULL;
    count_line_start(printer, row);
    put_value(line, style, row, VALUE_WIDTH);
    buffer_u8(line, ' ');
    printable_put_padded(line, row->event->unit, -units);
    buffer_u8(line, ' ');
    printable_put_padded(line, row->name, is_narrow ? -25 : -NAME_WIDTH);
    buffer_printf(line, "%s%s", cgroup ? " " : "", cgroup ? cgroup : "");
    put_text_metric(line, style, row);
    if (row->value.count > 1 && row->value.mean && (!style->is_perfs || row->value.squares))
        buffer_printf(line, "  ( +-%6.2f%% )", spread_percent(&row->value));
    if (row->is_estimate || (row->kind == ROW_PART && row->running_percent.mean < 99.995))
        buffer_printf(line, "  (%.2f%%)", row->running_percent.mean);
    while (!style->is_perfs && *vec_last(line) == ' ')
        line->count--;
    out_newline(printer->out);
}

static void print_separated_row(const struct count_printer *printer, const struct count_row *row)
{
    buffer *line = &printer->out->text;
    const char *gap = printer->style->separator, *cgroup = count_row_cgroup(printer, row);
    AUTO_FREE char *unit = unit_of_metric(printer->style, row);
    count_line_start(printer, row);
    put_value(line, printer->style, row, 0);
    buffer_text(line, gap);
    printable_put(line, row->event->unit);
    buffer_text(line, gap);
    printable_put(line, row->name);
    buffer_text(line, gap);
    if (cgroup)
        buffer_printf(line, "%s%s", cgroup, gap);
    if (printer->style->is_repeated)
        buffer_printf(line, "%.2f%%%s", spread_percent(&row->value), gap);
    buffer_printf(line, "%.0f%s%.2f%s", row->running.mean, gap, row->running_percent.mean, gap);
    if (row->metric_unit)
        buffer_printf(line, "%.*f", count_metric_decimals(printer->style, row), row->metric);
    out_line(printer->out, "%s%s", gap, unit);
}

static void print_json_row(const struct count_printer *printer, const struct count_row *row)
{
    struct json json;
    AUTO_FREE char *value = xasprintf("%f", row->value.mean);
    AUTO_FREE char *unit = unit_of_metric(printer->style, row);
    count_object_start(printer, row, &json);
    json_string(&json, "counter-value", missing_value(row) ? missing_value(row) : value);
    json_string(&json, "unit", row->event->unit);
    json_string(&json, "event", row->name);
    if (count_row_cgroup(printer, row))
        json_string(&json, "cgroup", count_row_cgroup(printer, row));
    if (printer->style->is_repeated)
        json_number(&json, "variance", spread_percent(&row->value), 2);
    json_number(&json, "event-runtime", row->running.mean, 0);
    json_number(&json, "pcnt-running", row->running_percent.mean, 2);
    json_number(&json, "metric-value", row->metric_unit ? row->metric : 0, 6);
    json_string(&json, "metric-unit", unit);
    json_close(&json, '}');
}

struct ranked_row {
    size_t place, cgroup;
    const struct count_row *row;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_row *a = left, *b = right;
    return a->place != b->place     ? COMPARE(a->place, b->place)
           : a->cgroup != b->cgroup ? COMPARE(a->cgroup, b->cgroup)
                                    : COMPARE(a->row, b->row);
}

/* CPUs and threads come within their event, but events within their cgroup, core or socket. */
void count_rows_print(const struct count_printer *printer)
{
    const struct count_table *table = printer->table;
    size_t places = MAX(table->places.count, 1);
    VEC(struct ranked_row) order = {0};
    int units = unit_width(printer);
    vec_each (row, &table->rows)
        if (count_row_is_shown(printer->style, row))
            vec_push(&order,
                     (struct ranked_row){split_is_sum(table->split) ? row->place % places : 0,
                                         row->event->cgroup ? 0 : row->place / places, row});
    vec_sort(&order, compare_ranks);
    vec_each (ranked, &order) {
        if (printer->style->as_json)
            print_json_row(printer, ranked->row);
        else if (printer->style->separator)
            print_separated_row(printer, ranked->row);
        else
            print_text_row(printer, ranked->row, units);
    }
    vec_deinit(&order);
}

void count_rows_print_heading(const struct count_printer *printer)
{
    enum count_split split = printer->table->split;
    int width = split == SPLIT_THREADS && printer->style->is_perfs ? 24
                : split == SPLIT_THREADS || split == SPLIT_CPUS    ? 22
                                                                   : 19;
    out_line(printer->out, "%*s %*s events", width, "counts", unit_width(printer), "unit");
}
