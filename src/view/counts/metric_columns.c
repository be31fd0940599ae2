#include "view/counts/metric_columns.h"

#include "base/printable.h"
#include "base/text.h"
#include "event/counting/metrics.h"

#define COLUMN_WIDTH 20

/* Columns follow from the events alone, so that they stay the same from one line to the next. */
struct column {
    const struct count_row *model; /* at some place */
    const char *unit;              /* which a row has if its figure is this one */
    char *title;
};

typedef VEC(struct column) column_list;

static const struct {
    int indent;
    const char *fields; /* with blanks between them */
} place_headings[] = {
    [SPLIT_NONE] = {0, ""},
    [SPLIT_CPUS] = {6, "cpu"},
    [SPLIT_THREADS] = {24, "comm-pid"},
    [SPLIT_CORES] = {24, "core cpus"},
    [SPLIT_DIES] = {18, "die cpus"},
    [SPLIT_SOCKETS] = {12, "socket cpus"},
    [SPLIT_NODES] = {6, "node cpus"},
};

static const char *unit_of(const struct count_row *row, bool has_named)
{
    const char *unit = role_traits[row->role].unit;
    if (row->is_unsupported || (row->kind == ROW_PART && row->parts > 1))
        return NULL;
    if (has_named)
        return row->event->metric ? row->event->metric->name : NULL;
    return row->role == ROLE_CYCLES ? "GHz" : unit ? unit + (*unit == '%') : NULL;
}

static char *title_of(const struct count_style *style, const struct count_row *row,
                      const char *unit)
{
    const char *label = count_metric_label(style, row, unit);
    if (text_starts(label, "of all"))
        return xasprintf("%s %s", row->name, label);
    if (row->kind == ROW_PART) /* the PMU tells it from that of the other kind of core */
        return xasprintf("%.*s %s", (int)strcspn(row->name, "/"), row->name, label);
    return xstrdup(label);
}

static bool is_in_column(const struct count_row *row, const struct column *column)
{
    return row->event == column->model->event && row->kind == column->model->kind;
}

static void find_columns(column_list *columns, const struct count_style *style,
                         const struct count_table *table)
{
    bool has_named = false;
    vec_each (row, &table->rows)
        has_named |= row->event->metric != NULL;
    vec_each (row, &table->rows) {
        const char *unit = unit_of(row, has_named);
        if (unit && (!columns->count || !is_in_column(row, vec_last(columns))))
            vec_push(columns, (struct column){row, unit, title_of(style, row, unit)});
    }
}

static void columns_deinit(column_list *columns)
{
    vec_each (column, columns)
        free(column->title);
    vec_deinit(columns);
}

bool metric_columns_exist(const struct count_style *style, const struct count_table *table)
{
    column_list columns = {0};
    find_columns(&columns, style, table);
    bool exist = columns.count;
    columns_deinit(&columns);
    return exist;
}

static void put_place_fields(const struct count_printer *printer)
{
    string_vec fields = {0};
    text_split(&fields, printer->is_interval ? "time" : "", " ");
    text_split(&fields, place_headings[printer->table->split].fields, " ");
    text_split(&fields, printer->table->cgroups.count ? "cgroup" : "", " ");
    vec_each (field, &fields)
        buffer_printf(&printer->out->text, "%s%s", *field, printer->style->separator);
    string_vec_deinit(&fields);
}

void metric_columns_print_heading(const struct count_printer *printer)
{
    buffer *line = &printer->out->text;
    const char *gap = printer->style->separator;
    column_list columns = {0};
    if (printer->style->as_json)
        return;
    find_columns(&columns, printer->style, printer->table);
    if (printer->is_interval)
        buffer_u8(line, ' ');
    else if (!gap)
        buffer_fill(line, ' ', (size_t)place_headings[printer->table->split].indent);
    if (gap)
        put_place_fields(printer);
    else if (printer->table->cgroups.count)
        buffer_printf(line, "%-*s ", COLUMN_WIDTH, "cgroup");
    vec_each (column, &columns) {
        printable_put_padded(line, column->title, gap ? 0 : COLUMN_WIDTH);
        buffer_text(line, gap ? gap : " ");
    }
    out_newline(printer->out);
    columns_deinit(&columns);
}

/* Empty where it is not known. The caller frees. */
static char *cell_of(const struct count_printer *printer, const struct column *column, size_t place)
{
    const struct count_style *style = printer->style;
    vec_each (row, &printer->table->rows)
        if (row->place == place && is_in_column(row, column) && row->metric_unit &&
            text_equal(row->metric_unit, column->unit))
            return xasprintf("%.*f%s", count_metric_decimals(style, row), row->metric,
                             row->metric_is_percent && count_style_is_text(style) ? "%" : "");
    return xstrdup("");
}

static void print_object(const struct count_printer *printer, const column_list *columns,
                         const struct count_row *first)
{
    struct json json;
    count_object_start(printer, first, &json);
    if (printer->table->cgroups.count)
        json_string(&json, "cgroup", count_row_cgroup(printer, first));
    vec_each (column, columns) {
        AUTO_FREE char *cell = cell_of(printer, column, first->place);
        json_string(&json, column->title, cell);
    }
    json_close(&json, '}');
}

static void print_line(const struct count_printer *printer, const column_list *columns,
                       const struct count_row *first)
{
    buffer *line = &printer->out->text;
    const char *gap = printer->style->separator;
    count_line_start(printer, first);
    if (printer->table->cgroups.count)
        buffer_printf(line, "%-*s%s", gap ? 0 : COLUMN_WIDTH, count_row_cgroup(printer, first),
                      gap ? gap : " ");
    vec_each (column, columns) {
        AUTO_FREE char *cell = cell_of(printer, column, first->place);
        int width = (int)MAX(printable_width(column->title), COLUMN_WIDTH);
        buffer_printf(line, "%*s%s", gap ? 0 : width, cell, gap ? gap : " ");
    }
    out_newline(printer->out);
}

void metric_columns_print(const struct count_printer *printer)
{
    const struct count_table *table = printer->table;
    column_list columns = {0};
    find_columns(&columns, printer->style, table);
    for (size_t place = 0; place < MAX(table->places.count, 1) * MAX(table->cgroups.count, 1);
         place++) {
        const struct count_row *first = NULL;
        vec_each (row, &table->rows)
            first = !first && row->place == place && !row->event->tool ? row : first;
        if (first)
            (printer->style->as_json ? print_object : print_line)(printer, &columns, first);
    }
    columns_deinit(&columns);
}
