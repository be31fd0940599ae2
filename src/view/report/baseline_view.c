#include "view/report/baseline_view.h"

#include <inttypes.h>
#include <math.h>

#include "base/printable.h"
#include "base/text.h"

#define PERIOD_WIDTH 14
#define FORMULA_WIDTH 70

enum part {
    PART_SHARE,
    PART_CONTRAST,
    PART_FORMULA,
    PART_PERIOD,
    PART_NONE, /* a key's column */
};

struct column {
    char *heading;
    enum part figure;
    size_t file, width;
};

struct table {
    const struct baseline_style *style;
    const struct baseline *baseline;
    VEC(struct column) columns;
    string_vec cells; /* row by row */
};

static const struct {
    const char *heading, *json_name;
    size_t width;
} contrasts[] = {[CONTRAST_DELTA_ABS] = {"Delta Abs", "delta", 7},
                 [CONTRAST_DELTA] = {"Delta", "delta", 7},
                 [CONTRAST_RATIO] = {"Ratio", "ratio", PERIOD_WIDTH},
                 [CONTRAST_WEIGHTED] = {"Weighted diff", "weighted_difference", PERIOD_WIDTH}};

void baseline_add_report(struct baseline *baseline, size_t file, const struct report *report)
{
    const struct sort_order *order = &report->options->order;
    const struct report_style style = {.name_width = SIZE_MAX};
    AUTO_BUFFER cells = {0};
    baseline->totals[file] = report->total.period;
    vec_each (row, &report->ranked) {
        cells.count = 0;
        for (size_t i = 0; i < order->count; i++) {
            report_cell_put(&cells, &style, order->keys[i], &(*row)->subject);
            buffer_u8(&cells, '\n');
        }
        if (report_rank_of(report, *row).period)
            baseline_add(baseline, file, buffer_as_text(&cells),
                         report_rank_of(report, *row).period);
    }
}

static bool is_shown(const struct baseline_style *style, const struct baseline *baseline,
                     const struct baseline_row *row, size_t *shown)
{
    bool is_paired = false;
    for (size_t file = 1; file < baseline->files; file++)
        is_paired |= row->periods[0] && row->periods[file];
    return (is_paired || !style->omits_new) && (!style->most_rows || (*shown)++ < style->most_rows);
}

/* The cell at `*rest`, which moves on to the next. The caller frees. */
static char *take_cell(const char **rest)
{
    size_t length = strcspn(*rest, "\n");
    *rest += length + 1;
    return xstrndup(*rest - length - 1, length);
}

static void add_column(struct table *table, const char *heading, enum part figure, size_t file,
                       size_t width)
{
    char *text = figure != PART_NONE && table->baseline->files > 2
                     ? xasprintf("%s/%zu", heading, file)
                     : xstrdup(heading);
    vec_push(&table->columns, (struct column){text, figure, file, MAX(width, strlen(text))});
}

static void add_columns(struct table *table)
{
    const struct baseline_style *style = table->style;
    enum contrast_kind kind = table->baseline->method.kind;
    add_column(table, "Baseline", PART_SHARE, 0, 0);
    for (size_t file = 0; file < table->baseline->files; file++) {
        if (file)
            add_column(table, contrasts[kind].heading, PART_CONTRAST, file, contrasts[kind].width);
        if (file && style->shows_formula)
            add_column(table, "Formula", PART_FORMULA, file, FORMULA_WIDTH);
        if (style->shows_periods)
            add_column(table, file ? "Period" : "Base period", PART_PERIOD, file, PERIOD_WIDTH);
    }
    for (size_t i = 0; i < style->order->count; i++)
        add_column(table, style->order->keys[i]->heading, PART_NONE, 0, 0);
}

static char *formula_of(const struct baseline *baseline, const struct baseline_row *row,
                        size_t file)
{
    const struct contrast_method *method = &baseline->method;
    u64 before = row->periods[0], after = row->periods[file];
    if (method->kind == CONTRAST_RATIO)
        return xasprintf("%" PRIu64 " / %" PRIu64, after, before);
    if (method->kind == CONTRAST_WEIGHTED)
        return xasprintf("(%" PRIu64 " * %" PRIu64 ") - (%" PRIu64 " * %" PRIu64 ")", after,
                         method->weights[1], before, method->weights[0]);
    return xasprintf("(%" PRIu64 " * 100 / %" PRIu64 ") - (%" PRIu64 " * 100 / %" PRIu64 ")", after,
                     baseline->totals[file], before, baseline->totals[0]);
}

static char *contrast_of(const struct baseline *baseline, const struct baseline_row *row,
                         size_t file)
{
    double figure = baseline_contrast(baseline, row, file);
    if (isnan(figure))
        return xstrdup("N/A");
    if (baseline->method.kind == CONTRAST_RATIO)
        return xasprintf("%*.6f", PERIOD_WIDTH, figure);
    return baseline->method.kind == CONTRAST_WEIGHTED ? xasprintf("%*.0f", PERIOD_WIDTH, figure)
                                                      : xasprintf("%+.2f%%", figure);
}

static char *figure_of(const struct table *table, const struct column *column,
                       const struct baseline_row *row)
{
    const struct baseline *baseline = table->baseline;
    if (column->figure == PART_PERIOD && (row->periods[column->file] || !column->file))
        return xasprintf("%" PRIu64, row->periods[column->file]);
    if (!row->periods[column->file])
        return xstrdup("");
    if (column->figure == PART_SHARE)
        return xasprintf("%.2f%s", baseline_share(baseline, row, 0),
                         table->style->separator ? "" : "%");
    return (column->figure == PART_FORMULA ? formula_of : contrast_of)(baseline, row, column->file);
}

static void add_row(struct table *table, const struct baseline_row *row)
{
    const char *rest = row->key;
    vec_each (column, &table->columns) {
        char *text = column->figure == PART_NONE ? take_cell(&rest) : figure_of(table, column, row);
        if (column->figure == PART_NONE) {
            cell_mask_separator(text, table->style->separator);
            column->width = MAX(column->width, printable_width(text));
        }
        vec_push(&table->cells, text);
    }
}

/* Figures are set to the right, except between separators. The last column is not padded. */
static void put_cell(struct out *out, const struct table *table, const struct column *column,
                     const char *text, bool is_heading)
{
    const char *separator = table->style->separator;
    size_t room = column->width - MIN(column->width, printable_width(text));
    bool is_right = column->figure != PART_NONE && (is_heading || !separator);
    if (column > table->columns.items)
        buffer_text(&out->text, separator ? separator : "  ");
    else
        buffer_text(&out->text, is_heading ? "# " : separator ? "" : "  ");
    buffer_fill(&out->text, ' ', is_right ? room : 0);
    buffer_text(&out->text, text);
    if (column == vec_last(&table->columns))
        out_newline(out);
    else if (!is_right)
        buffer_fill(&out->text, ' ', room);
}

static void print_preamble(struct out *out, const struct table *table, const char *event_name)
{
    buffer_text(&out->text, "# Event '");
    printable_put(&out->text, event_name);
    out_line(out, "'\n#%s", table->baseline->files > 2 ? "\n# Data files:" : "");
    for (size_t file = 0; table->baseline->files > 2 && file < table->baseline->files; file++) {
        buffer_printf(&out->text, "#  [%zu] ", file);
        printable_put(&out->text, table->style->paths[file]);
        out_line(out, " %s%s", file ? "" : "(Baseline)",
                 file + 1 == table->baseline->files ? "\n#" : "");
    }
    vec_each (column, &table->columns)
        put_cell(out, table, column, column->heading, true);
    if (table->style->separator)
        return;
    vec_each (column, &table->columns) {
        AUTO_BUFFER dots = {0};
        buffer_fill(&dots, '.', column->width);
        put_cell(out, table, column, buffer_as_text(&dots), true);
    }
    out_line(out, "#");
}

void baseline_print_text(struct out *out, const struct baseline_style *style,
                         const struct baseline *baseline, const char *event_name)
{
    struct table table = {.style = style, .baseline = baseline};
    size_t shown = 0;
    add_columns(&table);
    vec_each (row, &baseline->rows)
        if (is_shown(style, baseline, row, &shown))
            add_row(&table, row);
    if (!style->is_bare)
        print_preamble(out, &table, event_name);
    for (size_t i = 0; i < table.cells.count; i++)
        put_cell(out, &table, &table.columns.items[i % table.columns.count], table.cells.items[i],
                 false);
    vec_each (column, &table.columns)
        free(column->heading);
    vec_deinit(&table.columns);
    string_vec_deinit(&table.cells);
}

static void put_json_row(struct json *json, const struct baseline_style *style,
                         const struct baseline *baseline, const struct baseline_row *row)
{
    const char *rest = row->key;
    json_open(json, NULL, '{');
    for (size_t i = 0; i < style->order->count; i++) {
        AUTO_FREE char *text = take_cell(&rest);
        bool has_mode = style->order->keys[i]->type == CELL_FUNCTION;
        json_string(json, style->order->keys[i]->name,
                    has_mode ? text + strlen("[.] ") : text + strspn(text, " "));
    }
    json_open(json, "files", '[');
    for (size_t file = 0; file < baseline->files; file++) {
        json_open(json, NULL, '{');
        json_integer(json, "period", row->periods[file]);
        json_number(json, "share", baseline_share(baseline, row, file), 2);
        const char *name = contrasts[baseline->method.kind].json_name;
        if (file && isnan(baseline_contrast(baseline, row, file)))
            json_string(json, name, NULL);
        else if (file)
            json_number(json, name, baseline_contrast(baseline, row, file), 6);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void baseline_print_json(struct json *json, const struct baseline_style *style,
                         const struct baseline *baseline, const char *event_name)
{
    size_t shown = 0;
    json_open(json, NULL, '{');
    json_string(json, "event", event_name);
    json_open(json, "files", '[');
    for (size_t file = 0; file < baseline->files; file++) {
        json_open(json, NULL, '{');
        json_string(json, "path", style->paths[file]);
        json_integer(json, "period", baseline->totals[file]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "rows", '[');
    vec_each (row, &baseline->rows)
        if (is_shown(style, baseline, row, &shown))
            put_json_row(json, style, baseline, row);
    json_close(json, ']');
    json_close(json, '}');
}
