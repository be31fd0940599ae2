#include "view/text/heap_view.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "view/sheet.h"

#define PLOT_WIDTH 64
#define PLOT_HEIGHT 8
#define LABEL_WIDTH 10
#define ROWS_OF_TEXT 8
#define ROWS_OF_JSON 100

static u64 column_height(const struct heap_history *history, size_t column)
{
    size_t at = column * history->count / PLOT_WIDTH;
    u64 most = history->most[at];
    while (++at < (column + 1) * history->count / PLOT_WIDTH)
        most = MAX(most, history->most[at]);
    return most;
}

static void print_plot(struct out *out, const struct heap_history *history, u64 peak)
{
    out_line(out, "Live bytes over time");
    for (int row = PLOT_HEIGHT; row > 0; row--) {
        buffer_printf(&out->text, "%*s |", LABEL_WIDTH,
                      row % (PLOT_HEIGHT / 2) ? ""
                                              : printable_size(peak / PLOT_HEIGHT * (u64)row).text);
        for (size_t column = 0; column < PLOT_WIDTH; column++) {
            double fill =
                (double)column_height(history, column) / (double)peak * PLOT_HEIGHT - (row - 1);
            buffer_u8(&out->text, fill > 0.75 ? '#' : fill > 0.25 ? ':' : fill > 0 ? '.' : ' ');
        }
        while (*vec_last(&out->text) == ' ')
            out->text.count--;
        out_newline(out);
    }
    buffer_printf(&out->text, "%*s +", LABEL_WIDTH, "0");
    buffer_fill(&out->text, '-', PLOT_WIDTH);
    out_line(out, "\n%*s\n", LABEL_WIDTH + 2 + PLOT_WIDTH,
             printable_duration(history->count * history->step).text);
}

static void add_row(struct sheet *sheet, const struct heap_site *site,
                    const struct symbolizer *symbolizer)
{
    const struct function *functions = symbolizer->functions.items;
    AUTO_FREE char *line =
        site->file ? xasprintf("%s:%u", path_base(site->file), site->key.line) : NULL;
    array_each (amount, site->amounts)
        sheet_number(sheet, (double)*amount);
    sheet_text(sheet, functions[site->key.function].name);
    sheet_text(sheet, line);
    sheet_text(sheet, site->key.caller == UINT32_MAX ? NULL : functions[site->key.caller].name);
}

static const struct sheet_column columns[] = {
    {"allocated", "bytes", SHEET_BYTES},    {"calls", "count", SHEET_COUNT},
    {"at peak", "peak_bytes", SHEET_BYTES}, {"at exit", "exit_bytes", SHEET_BYTES},
    {"function", "symbol", SHEET_TEXT},     {"line", "srcline", SHEET_TEXT},
    {"caller", "caller", SHEET_TEXT},       {0}};

static void put_totals(struct json *json, const u64 *totals, const struct heap_history *history)
{
    for (size_t i = 0; i < HEAP_EVENT_COUNT; i++)
        json_integer(json, columns[i].key, totals[i]);
    json_integer(json, "history_step_ns", history->step);
    json_open(json, "history", '[');
    for (size_t i = 0; i < history->count; i++)
        json_integer(json, NULL, history->most[i]);
    json_close(json, ']');
}

void heap_print(struct out *out, struct json *json, const struct profile *profile,
                struct symbolizer *symbolizer, const struct heap_history *history)
{
    static const struct {
        enum heap_event event;
        const char *title, *key;
    } tables[] = {{HEAP_BYTES, "Who allocates most", "sites"},
                  {HEAP_AT_PEAK, "Who holds most at the peak", "peak_sites"}};
    heap_sites sites = {0};
    u64 totals[HEAP_EVENT_COUNT] = {0};
    heap_sites_gather(&sites, totals, profile, symbolizer);
    if (json)
        put_totals(json, totals, history);
    else
        out_line(out, "\nAllocated %s in %s calls. Live at the peak: %s. Live at exit: %s.\n",
                 printable_size(totals[HEAP_BYTES]).text, printable_count(totals[HEAP_COUNT]).text,
                 printable_size(totals[HEAP_AT_PEAK]).text,
                 printable_size(totals[HEAP_AT_EXIT]).text);
    if (!json && totals[HEAP_AT_PEAK])
        print_plot(out, history, totals[HEAP_AT_PEAK]);
    array_each (table, tables) {
        struct sheet sheet;
        sheet_init(&sheet, columns);
        heap_sites_rank(&sites, table->event);
        for (size_t i = 0; i < MIN(sites.count, json ? ROWS_OF_JSON : ROWS_OF_TEXT) &&
                           sites.items[i].amounts[table->event];
             i++)
            add_row(&sheet, &sites.items[i], symbolizer);
        sheet_finish(&sheet, out, json, table->title, table->key);
    }
    table_deinit(&sites);
}
