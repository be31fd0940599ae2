#include <inttypes.h>

#include "analysis/stacks/hierarchy.h"
#include "base/printable.h"
#include "view/colour.h"
#include "view/report/preamble.h"
#include "view/report/report_view.h"

#define LEVEL_INDENT 3
#define MOST_LAST_DOTS 40
#define THREAD_HEADING_INDENT "    "

struct table {
    struct out *out;
    const struct report_style *style;
    struct report *report;
    struct hierarchy hierarchy;
    struct report_columns columns;
    size_t widths[MAX_COLUMNS]; /* of a figure, for each member of the group */
    bool pads;
    bool line_is_empty;
};

static size_t width_from(buffer *line, size_t start)
{
    return printable_width(buffer_as_text(line) + start);
}

static size_t width_of(const struct table *table, size_t index)
{
    return table->widths[index] *
           (table->columns.items[index].figure ? table->report->members.count + 1 : 1);
}

/* In a hierarchy, a line has the figures and one key. */
static bool line_has_key(const struct table *table, const struct hierarchy_line *line,
                         const struct sort_key *key)
{
    return key &&
           (!table->style->is_nested || key == table->report->options->order.keys[line->depth]);
}

static void put_key_heading(const struct table *table, buffer *line, const struct sort_key *key)
{
    if (table->style->as_perf && key->type == CELL_THREAD)
        buffer_text(line, THREAD_HEADING_INDENT);
    buffer_text(line, key->heading);
}

static size_t measure_key(const struct table *table, const struct sort_key *key)
{
    AUTO_BUFFER text = {0};
    put_key_heading(table, &text, key);
    size_t widest = text.count;
    vec_each (line, &table->hierarchy.lines) {
        text.count = 0;
        if (line_has_key(table, line, key))
            report_cell_put(&text, table->style, key, &line->row->subject);
        size_t width = width_from(&text, 0);
        widest = MAX(widest, width);
    }
    return widest;
}

static void measure(struct table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct report_column *column = &table->columns.items[i];
        table->widths[i] = table->style->widths[i] ? table->style->widths[i]
                           : column->key           ? measure_key(table, column->key)
                                                   : (size_t)column->figure->width;
    }
}

/* Returns where the field starts. */
static size_t begin_field(struct table *table)
{
    if (!table->line_is_empty)
        buffer_text(&table->out->text, table->style->separator ? table->style->separator : "  ");
    table->line_is_empty = false;
    return table->out->text.count;
}

static void pad_field(struct table *table, size_t start, size_t width)
{
    size_t used = width_from(&table->out->text, start);
    buffer_fill(&table->out->text, ' ', table->pads && used < width ? width - used : 0);
}

/* Keeps the separator out of the text, as perf does, and the text within a width that was given. */
static void end_key_field(struct table *table, size_t index, size_t start, bool is_padded)
{
    buffer *line = &table->out->text;
    cell_mask_separator(buffer_as_text(line) + start, table->style->separator);
    if (table->style->widths[index] && width_from(line, start) > table->widths[index]) {
        AUTO_FREE char *whole = xstrdup(buffer_as_text(line) + start);
        line->count = start;
        printable_put_window(line, whole, 0, table->widths[index]);
    }
    if (is_padded)
        pad_field(table, start, table->widths[index]);
}

static void end_line(struct table *table)
{
    out_newline(table->out);
    table->line_is_empty = true;
}

static bool is_last(const struct table *table, size_t index)
{
    return index + 1 == table->columns.count;
}

static void put_heading(struct table *table, size_t index)
{
    const struct report_column *column = &table->columns.items[index];
    size_t start = begin_field(table);
    if (column->figure) {
        buffer_printf(&table->out->text, "%*s", table->pads ? (int)width_of(table, index) : 0,
                      column->figure->heading);
        return;
    }
    put_key_heading(table, &table->out->text, column->key);
    end_key_field(table, index, start, !is_last(table, index) || table->style->as_perf);
}

static void print_flat_headings(struct table *table)
{
    buffer_text(&table->out->text, "# ");
    for (size_t i = 0; i < table->columns.count; i++)
        put_heading(table, i);
    end_line(table);
    if (table->style->separator)
        return;
    buffer_text(&table->out->text, "# ");
    for (size_t i = 0; i < table->columns.count; i++) {
        bool is_short = is_last(table, i) && !table->style->as_perf;
        begin_field(table);
        buffer_fill(&table->out->text, '.',
                    MIN(width_of(table, i), is_short ? MOST_LAST_DOTS : SIZE_MAX));
    }
    end_line(table);
    out_line(table->out, "#");
}

/* The figures move right with each level, and so does the key after them. */
static size_t spread_of(const struct table *table)
{
    return table->style->separator ? 0 : (table->hierarchy.levels - 1) * LEVEL_INDENT;
}

/* Returns the width that the keys take together. */
static size_t put_nested_keys(struct table *table)
{
    const struct sort_order *order = &table->report->options->order;
    size_t start = begin_field(table), widest = 0;
    for (size_t depth = 0; depth < order->count; depth++) {
        buffer_printf(&table->out->text, "%s%s", depth ? " / " : "", order->keys[depth]->heading);
        for (size_t i = 0; i < table->columns.count; i++)
            if (table->columns.items[i].key == order->keys[depth])
                widest = MAX(widest, depth * LEVEL_INDENT + table->widths[i]);
    }
    return MAX(widest, table->out->text.count - start);
}

static void print_nested_headings(struct table *table)
{
    buffer *line = &table->out->text;
    buffer_text(line, "# ");
    size_t start = line->count;
    buffer_fill(line, ' ', spread_of(table));
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i].figure)
            put_heading(table, i);
    const size_t dots[] = {line->count - start, put_nested_keys(table)};
    end_line(table);
    buffer_text(line, "# ");
    array_each (count, dots) {
        begin_field(table);
        buffer_fill(line, '.', *count);
    }
    end_line(table);
    out_line(table->out, "#");
}

static void put_value(struct table *table, const struct figure_column *column, int width,
                      const struct report *report, const struct report_row *row)
{
    buffer *line = &table->out->text;
    if (!column->is_percent) {
        buffer_printf(line, "%*" PRIu64, width, row_figure(row, column->figure));
        return;
    }
    double percent = figure_percent(column, report, row);
    const char *colour = table->style->has_colour ? heat_colour(percent) : "";
    buffer_printf(line, "%s%*.2f%%%s", colour, MAX(width - 1, 0), percent,
                  *colour ? COLOUR_END : "");
}

static void put_figure(struct table *table, size_t index, const struct hierarchy_line *line)
{
    size_t start = begin_field(table);
    for (size_t member = 0; member <= line->report->members.count; member++) {
        bool has_gap = member || table->style->as_perf;
        buffer_text(&table->out->text, has_gap ? " " : "");
        put_value(table, table->columns.items[index].figure,
                  table->style->separator ? 0 : (int)table->widths[index] - has_gap,
                  report_member(line->report, member),
                  report_peer(line->report, line->row, member));
    }
    if (table->style->separator && !is_last(table, index))
        pad_field(table, start, width_of(table, index));
}

static void put_key(struct table *table, size_t index, const struct hierarchy_line *line)
{
    const struct sort_key *key = table->columns.items[index].key;
    bool ends_line = is_last(table, index) || table->style->is_nested;
    size_t start = begin_field(table);
    report_cell_put(&table->out->text, table->style, key, &line->row->subject);
    end_key_field(table, index, start,
                  !ends_line || (table->style->as_perf && key->type != CELL_FUNCTION &&
                                 key->type != CELL_LINE));
}

static void print_line(struct table *table, const struct hierarchy_line *line)
{
    bool is_nested = table->style->is_nested;
    buffer_fill(&table->out->text, ' ',
                line->depth * LEVEL_INDENT + (table->style->separator ? 0 : 2));
    for (size_t i = 0; i < table->columns.count; i++) {
        if (table->columns.items[i].figure)
            put_figure(table, i, line);
        else if (!is_nested)
            put_key(table, i, line);
    }
    buffer_fill(&table->out->text, ' ', spread_of(table));
    for (size_t i = 0; is_nested && i < table->columns.count; i++)
        if (line_has_key(table, line, table->columns.items[i].key))
            put_key(table, i, line);
    end_line(table);
}

static void print_lines(struct table *table)
{
    const struct report_style *style = table->style;
    graph_nodes nodes = {0};
    for (size_t i = 0; i < table->hierarchy.lines.count && !table->out->failure; i++) {
        const struct hierarchy_line *line = &table->hierarchy.lines.items[i];
        print_line(table, line);
        if (!style->graph.layout || !line->is_leaf)
            continue;
        call_graph_of(line->report, line->row, &style->graph.options, &nodes);
        graph_print(table->out, &style->graph, line->report, &nodes, style->name_width);
    }
    vec_deinit(&nodes);
}

void report_print_text(struct out *out, const struct report_style *style, struct report *report,
                       const struct evlist *events)
{
    struct table table = {.out = out,
                          .style = style,
                          .report = report,
                          .columns = report_columns_of(style, report->options),
                          .pads = !style->separator || style->as_perf,
                          .line_is_empty = true};
    hierarchy_init(&table.hierarchy, report, style->is_nested, style->most_rows);
    measure(&table);
    if (!style->is_bare) {
        report_print_preamble(out, style, report, events);
        (style->is_nested ? print_nested_headings : print_flat_headings)(&table);
    }
    print_lines(&table);
    out_newline(out);
    hierarchy_deinit(&table.hierarchy);
}
