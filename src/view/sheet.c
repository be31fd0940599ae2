#include "view/sheet.h"

#include <math.h>

#include "base/printable.h"
#include "view/names.h"

#define MOST_COLUMNS 16
#define WIDEST_TEXT 60

void sheet_init(struct sheet *sheet, const struct sheet_column *columns)
{
    *sheet = (struct sheet){.columns = columns};
}

void sheet_text(struct sheet *sheet, const char *text)
{
    vec_push(
        &sheet->cells,
        (struct sheet_cell){text ? arena_strndup(&sheet->texts, text, strlen(text)) : NULL, NAN});
}

void sheet_number(struct sheet *sheet, double number)
{
    vec_push(&sheet->cells, (struct sheet_cell){NULL, number});
}

static void put_cell(buffer *line, enum sheet_type type, struct sheet_cell cell)
{
    if (type == SHEET_TEXT || type == SHEET_FIGURE)
        brief_name_put(line, cell.text ? cell.text : "-", WIDEST_TEXT);
    else if (isnan(cell.number))
        buffer_u8(line, '-');
    else if (type == SHEET_TIME)
        buffer_text(line, printable_time(cell.number).text);
    else if (type == SHEET_BYTES && cell.number >= 1000)
        buffer_text(line, printable_size((u64)cell.number).text);
    else if (type == SHEET_FLAG)
        buffer_text(line, cell.number ? "yes" : "no");
    else
        buffer_printf(line,
                      type == SHEET_PERCENT  ? "%.2f%%"
                      : type == SHEET_CHANGE ? "%+.2f%%"
                      : type == SHEET_BYTES  ? "%.0f B"
                                             : "%.0f",
                      cell.number);
}

static void print_row(struct out *out, const struct sheet *sheet, size_t count,
                      const size_t *widths, const struct sheet_cell *cells)
{
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < count; i++) {
        const struct sheet_column *column = &sheet->columns[i];
        if (!column->heading)
            continue;
        text.count = 0;
        if (cells)
            put_cell(&text, column->type, cells[i]);
        buffer_text(&out->text, "  ");
        printable_put_padded(&out->text, cells ? buffer_as_text(&text) : column->heading,
                             column->type == SHEET_TEXT ? -(int)widths[i] : (int)widths[i]);
    }
    while (*vec_last(&out->text) == ' ')
        out->text.count--;
    out_newline(out);
}

static void print_text(struct out *out, const struct sheet *sheet, size_t count, const char *title)
{
    size_t widths[MOST_COLUMNS] = {0};
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < sheet->cells.count; i++) {
        const struct sheet_column *column = &sheet->columns[i % count];
        text.count = 0;
        put_cell(&text, column->type, sheet->cells.items[i]);
        size_t width = printable_width(buffer_as_text(&text)),
               heading = column->heading ? strlen(column->heading) : 0;
        widths[i % count] = MAX(widths[i % count], MAX(width, heading));
    }
    printable_put(&out->text, title);
    out_newline(out);
    print_row(out, sheet, count, widths, NULL);
    for (size_t i = 0; i < sheet->cells.count; i += count)
        print_row(out, sheet, count, widths, &sheet->cells.items[i]);
    out_newline(out);
}

static void put_value(struct json *json, const struct sheet_column *column, struct sheet_cell cell)
{
    if (isnan(cell.number))
        json_string(json, column->key, cell.text);
    else if (column->type == SHEET_FLAG)
        json_bool(json, column->key, cell.number != 0);
    else
        json_number(json, column->key, cell.number,
                    column->type == SHEET_PERCENT || column->type == SHEET_CHANGE ? 4 : 0);
}

static void print_json(struct json *json, const struct sheet *sheet, size_t count, const char *key)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < sheet->cells.count; i++) {
        const struct sheet_column *column = &sheet->columns[i % count];

        if (i % count == 0)
            json_open(json, NULL, '{');
        if (*column->key)
            put_value(json, column, sheet->cells.items[i]);
        if (i % count == count - 1)
            json_close(json, '}');
    }
    json_close(json, ']');
}

void sheet_finish(struct sheet *sheet, struct out *out, struct json *json, const char *title,
                  const char *key)
{
    size_t count = 1;
    while (sheet->columns[count].key)
        count++;
    if (json)
        print_json(json, sheet, count, key);
    else if (sheet->cells.count)
        print_text(out, sheet, count, title);
    vec_deinit(&sheet->cells);
    arena_deinit(&sheet->texts);
}
