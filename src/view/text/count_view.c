#include "view/text/count_view.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/counts/findings.h"
#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"
#include "view/json.h"
#include "view/text/prose.h"

#define VALUE_WIDTH 18
#define NAME_WIDTH 32
#define METRIC_WIDTH 36
#define THREAD_WIDTH 24
#define PROSE_WIDTH 90
#define INTERVALS_PER_HEADING 25

struct printer {
    struct out *out;
    const struct count_style *style;
    const struct count_table *table;
    bool is_interval;
    u64 elapsed;
};

void count_put(buffer *line, const struct count_style *style, double value, bool is_whole,
               int width)
{
    AUTO_FREE char *plain = xasprintf("%.*f", is_whole ? 0 : 2, value);
    AUTO_BUFFER text = {0};
    size_t digits = strcspn(plain, ".");
    for (size_t i = 0; plain[i]; i++) {
        if (style->groups_digits && i && i < digits && (digits - i) % 3 == 0)
            buffer_u8(&text, ',');
        buffer_u8(&text, (u8)plain[i]);
    }
    buffer_printf(line, "%*s", width, buffer_as_text(&text));
}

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

static const char *place_of(const struct printer *printer, const struct count_row *row)
{
    return printer->table->places.count ? printer->table->places.items[row->place] : NULL;
}

static void put_time(buffer *line, u64 time, int width)
{
    buffer_printf(line, "%*" PRIu64 ".%09" PRIu64, width, time / SECOND, time % SECOND);
}

static int metric_decimals(const struct count_row *row)
{
    return row->metric_is_percent || row->role == ROLE_INSTRUCTIONS ? 2 : 3;
}

static void print_text_row(const struct printer *printer, const struct count_row *row)
{
    buffer *line = &printer->out->text;
    const char *place = place_of(printer, row), *cgroup = printer->style->cgroup;
    AUTO_BUFFER metric = {0};
    if (printer->is_interval) {
        put_time(line, printer->elapsed, 6);
        buffer_u8(line, ' ');
    }
    if (place) {
        printable_put_padded(line, place, printer->table->is_cpu_wide ? -10 : THREAD_WIDTH);
        buffer_u8(line, ' ');
    }
    put_value(line, printer->style, row, VALUE_WIDTH);
    buffer_printf(line, " %-4s ", row->event->unit);
    printable_put_padded(line, row->name, cgroup ? -25 : -NAME_WIDTH);
    buffer_printf(line, "%s%s", cgroup ? " " : "", cgroup ? cgroup : "");
    if (row->metric_unit)
        buffer_printf(&metric, " # %7.*f%s %s", metric_decimals(row), row->metric,
                      row->metric_is_percent ? "%" : " ", row->metric_unit);
    buffer_printf(line, "%-*s", METRIC_WIDTH, buffer_as_text(&metric));
    if (row->value.count > 1 && row->value.mean)
        buffer_printf(line, "  ( +-%6.2f%% )", spread_percent(&row->value));
    if (row->is_estimate || (row->kind == ROW_PART && row->running_percent.mean < 99.995))
        buffer_printf(line, "  (%.2f%%)", row->running_percent.mean);
    while (*vec_last(line) == ' ')
        line->count--;
    out_newline(printer->out);
}

static void put_field(buffer *line, const char *text, const char *separator)
{
    size_t start = line->count;
    printable_put(line, text);
    /* A thread's name must not add a column. An event's is the user's own, and stays as typed. */
    for (char *at = buffer_as_text(line) + start; (at = strstr(at, separator));
         at += strlen(separator))
        memset(at, *separator == '_' ? '.' : '_', strlen(separator));
    buffer_text(line, separator);
}

static void print_separated_row(const struct printer *printer, const struct count_row *row)
{
    buffer *line = &printer->out->text;
    const char *gap = printer->style->separator;
    if (printer->is_interval) {
        put_time(line, printer->elapsed, 6);
        buffer_text(line, gap);
    }
    if (place_of(printer, row))
        put_field(line, place_of(printer, row), gap);
    put_value(line, printer->style, row, 0);
    buffer_printf(line, "%s%s%s%s%s", gap, row->event->unit, gap, row->name, gap);
    if (printer->style->cgroup)
        buffer_printf(line, "%s%s", printer->style->cgroup, gap);
    if (printer->style->is_repeated)
        buffer_printf(line, "%.2f%%%s", spread_percent(&row->value), gap);
    buffer_printf(line, "%.0f%s%.2f%s", row->running.mean, gap, row->running_percent.mean, gap);
    if (row->metric_unit)
        buffer_printf(line, "%.*f", metric_decimals(row), row->metric);
    out_line(printer->out, "%s%s", gap, row->metric_unit ? row->metric_unit : "");
}

static void print_json_row(const struct printer *printer, const struct count_row *row)
{
    struct json json;
    json_init(&json, printer->out, JSON_ROW_A_LINE);
    const char *place = place_of(printer, row);
    AUTO_FREE char *value = xasprintf("%f", row->value.mean);
    json_open(&json, NULL, '{');
    if (printer->is_interval)
        json_number(&json, "interval", ns_to_seconds(printer->elapsed), 9);
    if (place && printer->table->is_cpu_wide)
        json_string(&json, "cpu", place + strlen("CPU"));
    else if (place)
        json_string(&json, "thread", place);
    json_string(&json, "counter-value", missing_value(row) ? missing_value(row) : value);
    json_string(&json, "unit", row->event->unit);
    json_string(&json, "event", row->name);
    if (printer->style->cgroup)
        json_string(&json, "cgroup", printer->style->cgroup);
    if (printer->style->is_repeated)
        json_number(&json, "variance", spread_percent(&row->value), 2);
    json_number(&json, "event-runtime", row->running.mean, 0);
    json_number(&json, "pcnt-running", row->running_percent.mean, 2);
    json_number(&json, "metric-value", row->metric_unit ? row->metric : 0, 6);
    json_string(&json, "metric-unit", row->metric_unit ? row->metric_unit : "");
    json_close(&json, '}');
}

static bool is_text(const struct count_style *style)
{
    return !style->separator && !style->as_json;
}

static void print_rows(const struct printer *printer)
{
    vec_each (row, &printer->table->rows)
        if (!printer->style->hides_parts || row->kind != ROW_PART || row->parts == 1)
            (printer->style->as_json     ? print_json_row
             : printer->style->separator ? print_separated_row
                                         : print_text_row)(printer, row);
}

static void print_times(struct out *out, const struct count_table *table)
{
    const struct spread *wall = &table->wall;
    if (wall->count > 1)
        out_line(out, "\n%18.6f +- %.6f seconds time elapsed  ( +-%6.2f%% )", wall->mean,
                 wall->mean * spread_percent(wall) / 100, spread_percent(wall));
    else
        out_line(out, "\n%18.9f seconds time elapsed", wall->mean);
    if (table->user.count)
        out_line(out, "\n%18.9f seconds user\n%18.9f seconds sys", table->user.mean,
                 table->kernel.mean);
    out_newline(out);
}

static void print_findings(struct out *out, const struct count_table *table)
{
    finding_list findings = {0};
    bool has_estimates = false;
    findings_of_counts(&findings, table);
    vec_each (finding, &findings) {
        AUTO_FREE char *text =
            xasprintf("%s: %s. %s", finding->thesis, finding->evidence, finding->advice);
        prose_print(out, text, 1, 3, PROSE_WIDTH);
    }
    vec_each (row, &table->rows)
        has_estimates |= row->is_estimate;
    if (has_estimates)
        prose_print(
            out,
            "Events took turns on the counters. Each is scaled up from the share of the time "
            "in brackets; count fewer for exact figures.",
            1, 3, PROSE_WIDTH);
    if (findings.count || has_estimates)
        out_newline(out);
    findings_deinit(&findings);
}

void counts_print(struct out *out, const struct count_style *style, const struct count_table *table,
                  const char *title)
{
    if (is_text(style)) {
        buffer_text(&out->text, "\n Performance counter stats for ");
        printable_put(&out->text, title);
        if (style->is_repeated)
            buffer_printf(&out->text, " (%" PRIu64 " runs)", table->wall.count);
        out_line(out, ":\n");
    }
    print_rows(&(struct printer){out, style, table, false, 0});
    if (!is_text(style))
        return;
    print_times(out, table);
    print_findings(out, table);
}

void counts_print_interval(struct out *out, const struct count_style *style,
                           const struct count_table *table, u64 number, u64 elapsed)
{
    if (is_text(style) && number % INTERVALS_PER_HEADING == 0)
        out_line(out, "#           time %s            counts unit events",
                 !table->places.count ? ""
                 : table->is_cpu_wide ? "CPU        "
                                      : "             comm-pid    ");
    print_rows(&(struct printer){out, style, table, true, elapsed});
}
