#include <inttypes.h>

#include "base/file.h"
#include "base/printable.h"
#include "view/colour.h"
#include "view/cores.h"
#include "view/names.h"
#include "view/report/report_view.h"

#define THREAD_NUMBER_WIDTH 7

struct table {
    struct out *out;
    const struct report_style *style;
    struct report *report;
    size_t widths[MAX_SORT_KEYS];
    bool line_is_empty;
};

static char mode_mark(const struct function *function)
{
    static const char marks[] = "?k.Hgu??"; /* by PERF_RECORD_MISC_ mode */
    return marks[function->key.cpu_mode & PERF_RECORD_MISC_CPUMODE_MASK];
}

void report_cell_put(buffer *line, const struct report_style *style, const struct sort_key *key,
                     const struct subject *subject)
{
    struct cell cell = key->value(subject);
    if (key->type == CELL_NUMBER) {
        buffer_printf(line, cell.number < 0 ? "-" : "%03" PRId64, cell.number);
        return;
    }
    if (key->type == CELL_COUNT) {
        buffer_printf(line, "%*" PRId64, style->separator ? 0 : (int)strlen(key->heading),
                      cell.number);
        return;
    }
    if (key->type == CELL_THREAD)
        buffer_printf(line, "%*" PRId64 ":", style->separator ? 0 : THREAD_NUMBER_WIDTH,
                      cell.number);
    if (key->type == CELL_FUNCTION)
        buffer_printf(line, "[%c] ", mode_mark(cell.function));
    if (cell.function)
        function_name_put(line, cell.function, style->name_width);
    else if (!cell.text)
        buffer_text(line, "[unknown]");
    else if (cell.text == subject->context->key.cmdline)
        printable_put_short(line, cell.text, style->name_width);
    else
        printable_put(line, key->type == CELL_LINE ? path_base(cell.text) : cell.text);
    if (key->type == CELL_LINE && !cell.function && cell.identity[1])
        buffer_printf(line, ":%" PRId64, cell.number);
}

static size_t width_from(buffer *line, size_t start)
{
    return printable_width(buffer_as_text(line) + start);
}

static void measure(struct table *table)
{
    const struct sort_order *order = &table->report->options->order;
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < order->count; i++) {
        table->widths[i] = strlen(order->keys[i]->heading);
        vec_each (row, &table->report->ranked) {
            text.count = 0;
            report_cell_put(&text, table->style, order->keys[i], &(*row)->subject);
            size_t width = width_from(&text, 0);
            table->widths[i] = MAX(table->widths[i], width);
        }
    }
}

static buffer *begin_field(struct table *table, const char *line_start)
{
    const char *separator = table->style->separator;
    buffer_text(&table->out->text, table->line_is_empty ? line_start
                                   : separator          ? separator
                                                        : "  ");
    table->line_is_empty = false;
    return &table->out->text;
}

/* Pads all but the last column. With a separator, keeps it out of the text instead, as perf does.
 */
static void end_key_field(struct table *table, size_t index, size_t start)
{
    buffer *line = &table->out->text;
    const char *separator = table->style->separator;
    if (separator) {
        for (char *at = buffer_as_text(line) + start; (at = strstr(at, separator));
             at += strlen(separator))
            memset(at, *separator == '.' ? '_' : '.', strlen(separator));
    } else if (index + 1 < table->report->options->order.count) {
        buffer_fill(line, ' ', table->widths[index] - width_from(line, start));
    }
}

static void end_line(struct table *table)
{
    out_newline(table->out);
    table->line_is_empty = true;
}

static void print_headings(struct table *table, bool as_dots)
{
    const struct report_options *options = table->report->options;
    for (const struct figure_column *column = figure_columns; column->heading; column++) {
        if (!column->is_shown(table->style, options))
            continue;
        buffer *line = begin_field(table, "# ");
        if (as_dots)
            buffer_fill(line, '.', (size_t)column->width);
        else
            buffer_printf(line, "%*s", table->style->separator ? 0 : column->width,
                          column->heading);
    }
    for (size_t i = 0; i < options->order.count; i++) {
        buffer *line = begin_field(table, "# ");
        size_t start = line->count;
        if (as_dots)
            buffer_fill(line, '.',
                        i + 1 < options->order.count ? table->widths[i]
                                                     : MIN(table->widths[i], 40));
        else
            buffer_text(line, options->order.keys[i]->heading);
        end_key_field(table, i, start);
    }
    end_line(table);
}

static void put_figure(struct table *table, const struct figure_column *column,
                       const struct report_row *row)
{
    const struct report_style *style = table->style;
    buffer *line = begin_field(table, style->separator ? "" : "  ");
    int width = style->separator ? 1 : column->width;
    if (!column->is_percent) {
        buffer_printf(line, "%*" PRIu64, width, column->part(row));
        return;
    }
    double percent = percent_of(column->part(row), column->whole(table->report, row));
    const char *colour = style->has_colour ? heat_colour(percent) : "";
    buffer_printf(line, "%s%*.2f%%%s", colour, width - 1, percent, *colour ? COLOUR_END : "");
}

static void print_row(struct table *table, const struct report_row *row)
{
    const struct report_options *options = table->report->options;
    for (const struct figure_column *column = figure_columns; column->heading; column++)
        if (column->is_shown(table->style, options))
            put_figure(table, column, row);
    for (size_t i = 0; i < options->order.count; i++) {
        buffer *line = begin_field(table, "");
        size_t start = line->count;
        report_cell_put(line, table->style, options->order.keys[i], &row->subject);
        end_key_field(table, i, start);
    }
    end_line(table);
}

static void print_preamble(struct table *table, const char *event_name)
{
    struct out *out = table->out;
    const struct report *report = table->report;
    buffer_printf(&out->text, "# %s: %" PRIu64 " of event '",
                  report->options->of_branches ? "Branches" : "Samples", report->total.samples);
    printable_put(&out->text, event_name);
    out_line(out, "'\n# Event count (approx.): %" PRIu64, report->total_cost.period);
    if (report->cores.count) {
        buffer_text(&out->text, "# By kind of core: ");
        core_shares_put(&out->text, &report->cores, false);
        out_newline(out);
    }
    if (report->options->with_latency)
        out_line(out, "# Latency divides each sample by the number of threads then running%s.",
                 report->options->latency_leads && table->style->graph.layout
                     ? ", as do the call graphs"
                     : "");
    if (table->style->graph.layout == GRAPH_FRACTAL && !table->style->graph.options.from_root)
        out_line(out, "# Under a function are its callers, each as a share of the row above.");
    out_line(out, "#");
    print_headings(table, false);
    if (!table->style->separator) {
        print_headings(table, true);
        out_line(out, "#");
    }
}

void report_print_text(struct out *out, const struct report_style *style, struct report *report,
                       const char *event_name)
{
    struct table table = {.out = out, .style = style, .report = report, .line_is_empty = true};

    graph_nodes nodes = {0};
    measure(&table);
    if (!style->is_bare)
        print_preamble(&table, event_name);

    for (size_t i = 0; i < report->ranked.count && !out->failure; i++) {
        print_row(&table, report->ranked.items[i]);
        if (!style->graph.layout)
            continue;
        call_graph_of(report, report->ranked.items[i], &style->graph.options, &nodes);
        graph_print(out, &style->graph, report, &nodes, style->name_width);
    }
    out_newline(out);
    vec_deinit(&nodes);
}
