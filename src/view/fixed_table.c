#include "view/fixed_table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/printable.h"

static void put_if_any(buffer *line, const char *text)
{
    if (text)
        buffer_text(line, text);
}

void fixed_table_print_heading(const struct fixed_table *table, struct out *out)
{
    for (size_t line = 0; line < table->heading_lines; line++) {
        for (size_t i = 0; i < table->column_count; i++)
            put_if_any(&out->text, table->columns[i].heading[line]);
        out_newline(out);
    }
}

static void put_value(buffer *line, enum fixed_type type, int width, struct fixed_cell cell)
{
    switch (type) {
    case FIXED_TEXT:
        printable_put_padded(line, cell.text, -width);
        break;
    case FIXED_INTEGER:
        buffer_printf(line, "%*" PRId64, width, cell.integer);
        break;
    case FIXED_ZERO_PADDED:
        buffer_printf(line, "%0*" PRId64, width, cell.integer);
        break;
    case FIXED_DURATION:
        buffer_printf(line, "%*.3f", width, (double)cell.ns / (double)MILLISECOND);
        break;
    case FIXED_MEAN_DURATION:
        buffer_printf(line, "%*.3f", width, cell.mean / (double)MILLISECOND);
        break;
    case FIXED_TIME:
        buffer_printf(line, "%*" PRIu64 ".%06" PRIu64, width - (int)strlen(".000000"),
                      cell.ns / SECOND, cell.ns % SECOND / MICROSECOND);
        break;
    case FIXED_ROUNDED_TIME:
        buffer_printf(line, "%*.6f", width, ns_to_seconds(cell.ns));
        break;
    }
}

static void put_text(buffer *line, const struct fixed_column *column, struct fixed_cell cell)
{
    if (cell.state != FIXED_KNOWN) {
        put_if_any(line, cell.state == FIXED_UNKNOWN ? column->if_unknown : column->if_absent);
        return;
    }
    put_if_any(line, column->before);
    put_value(line, column->type, column->width, cell);
    put_if_any(line, column->after);
}

static void put_json(struct json *json, const struct fixed_column *column, struct fixed_cell cell)
{
    if (cell.state == FIXED_UNKNOWN) {
        json_string(json, column->key, NULL);
        return;
    }
    switch (column->type) {
    case FIXED_TEXT:
        json_string(json, column->key, cell.text);
        break;
    case FIXED_INTEGER:
    case FIXED_ZERO_PADDED:
        json_signed(json, column->key, cell.integer);
        break;
    case FIXED_DURATION:
        json_integer(json, column->key, cell.ns);
        break;
    case FIXED_MEAN_DURATION:
        json_number(json, column->key, cell.mean, 0);
        break;
    case FIXED_TIME:
    case FIXED_ROUNDED_TIME:
        json_number(json, column->key, ns_to_seconds(cell.ns), 9);
        break;
    }
}

void fixed_table_print_row(const struct fixed_table *table, struct out *out, struct json *json,
                           const struct fixed_cell *cells)
{
    if (json)
        json_open(json, NULL, '{');
    for (size_t i = 0; i < table->column_count; i++) {
        const struct fixed_column *column = &table->columns[i];
        if (json && column->key && cells[i].state != FIXED_ABSENT)
            put_json(json, column, cells[i]);
        else if (!json && !column->is_json_only)
            put_text(&out->text, column, cells[i]);
    }
    if (json)
        json_close(json, '}');
    else
        out_newline(out);
}
