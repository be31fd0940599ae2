#include "view/text/heap_view.h"

#include <stdio.h>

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

static struct short_text amount_text(enum heap_event event, u64 amount)
{
    struct short_text text = event == HEAP_COUNT ? printable_count(amount) : printable_size(amount);
    if (event != HEAP_COUNT && amount < 1000)
        snprintf(text.text, sizeof(text.text), "%d B", (int)amount);
    return text;
}

/* A share of the figure, where that is easier to read. */
static struct short_text margin_text(const struct heap_figures *figures, enum heap_event event)
{
    u64 margin = doubt_margin(figures->doubts[event]);
    struct short_text text = {"exact"};
    if (margin && margin < figures->amounts[event])
        snprintf(text.text, sizeof(text.text), "+-%.0f%%",
                 ceil(percent_of(margin, figures->amounts[event])));
    else if (margin)
        snprintf(text.text, sizeof(text.text), "+-%.28s", amount_text(event, margin).text);
    return text;
}

static struct short_text figure_text(const struct heap_figures *figures, enum heap_event event)
{
    struct short_text text = amount_text(event, figures->amounts[event]);
    size_t length = strlen(text.text);
    if (doubt_margin(figures->doubts[event]))
        snprintf(text.text + length, sizeof(text.text) - length, " %.15s",
                 margin_text(figures, event).text);
    return text;
}

/* Each figure has three columns: its text, and in JSON its value and its margin. */
#define FIGURE(heading, key)                                                                       \
    {heading, "", SHEET_FIGURE}, {NULL, key, SHEET_COUNT},                                         \
    {                                                                                              \
        NULL, key "_margin", SHEET_COUNT                                                           \
    }
#define FIGURE_COLUMNS 3
#define PLACE                                                                                      \
    {"function", "symbol", SHEET_TEXT}, {"line", "srcline", SHEET_TEXT},                           \
    {                                                                                              \
        "caller", "caller", SHEET_TEXT                                                             \
    }

static const struct sheet_column block_columns[] = {FIGURE("allocated", "bytes"),
                                                    FIGURE("calls", "count"),
                                                    FIGURE("at peak", "peak_bytes"),
                                                    FIGURE("at exit", "exit_bytes"),
                                                    PLACE,
                                                    {0}};
static const struct sheet_column mapping_columns[] = {FIGURE("mapped", "mapped_bytes"), PLACE, {0}};

static const struct ranking {
    enum heap_event event;
    const char *title, *key;
} rankings[] = {
    {HEAP_BYTES, "Who allocates most", "sites"},
    {HEAP_AT_PEAK, "Who holds most at the peak", "peak_sites"},
    {HEAP_MAPPED_BYTES, "Who maps most, or first touches what was mapped past libc",
     "mapped_sites"},
};

static void add_figure(struct sheet *sheet, const struct heap_figures *figures,
                       enum heap_event event)
{
    sheet_text(sheet, figure_text(figures, event).text);
    sheet_number(sheet, (double)figures->amounts[event]);
    sheet_number(sheet, (double)doubt_margin(figures->doubts[event]));
}

static void add_row(struct sheet *sheet, const struct heap_site *site,
                    const struct symbolizer *symbolizer)
{
    const struct function *functions = symbolizer->functions.items;
    AUTO_FREE char *line =
        site->file ? xasprintf("%s:%u", path_base(site->file), site->key.line) : NULL;
    for (enum heap_event event = 0; event < HEAP_EVENT_COUNT; event++)
        if ((event == HEAP_MAPPED_BYTES) == (sheet->columns == mapping_columns))
            add_figure(sheet, &site->figures, event);
    sheet_text(sheet, functions[site->key.function].name);
    sheet_text(sheet, line);
    sheet_text(sheet, site->key.caller == UINT32_MAX ? NULL : functions[site->key.caller].name);
}

static void print_ranking(struct out *out, struct json *json, heap_sites *sites,
                          const struct ranking *ranking, const struct symbolizer *symbolizer)
{
    struct sheet sheet;
    sheet_init(&sheet, ranking->event == HEAP_MAPPED_BYTES ? mapping_columns : block_columns);
    heap_sites_rank(sites, ranking->event);
    for (size_t i = 0; i < MIN(sites->count, json ? ROWS_OF_JSON : ROWS_OF_TEXT) &&
                       sites->items[i].figures.amounts[ranking->event];
         i++)
        add_row(&sheet, &sites->items[i], symbolizer);
    sheet_finish(&sheet, out, json, ranking->title, ranking->key);
}

static void put_omissions(struct json *json, const struct omissions *omissions)
{
    json_open(json, "not_followed", '[');
    vec_each (omission, &omissions->list) {
        json_open(json, NULL, '{');
        json_string(json, "reason", obstacle_key(omission->key.obstacle));
        json_string(json, "program", omission->key.program);
        json_string(json, "detail", *omission->key.detail ? omission->key.detail : NULL);
        json_integer(json, "processes", omission->count);
        if (omission->pid)
            json_signed(json, "pid", omission->pid);
        else
            json_string(json, "pid", NULL);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_totals(struct json *json, const struct heap_figures *totals,
                       const struct heap_outcome *outcome)
{
    for (size_t event = 0; event < HEAP_EVENT_COUNT; event++) {
        const struct sheet_column *text =
            event == HEAP_MAPPED_BYTES ? mapping_columns : block_columns + FIGURE_COLUMNS * event;
        json_integer(json, text[1].key, totals->amounts[event]);
        json_integer(json, text[2].key, doubt_margin(totals->doubts[event]));
    }
    json_integer(json, "history_step_ns", outcome->history.step);
    json_open(json, "history", '[');
    for (size_t i = 0; i < outcome->history.count; i++)
        json_integer(json, NULL, outcome->history.most[i]);
    json_close(json, ']');
    put_omissions(json, &outcome->omissions);
}

static void print_totals(struct out *out, const struct heap_figures *totals,
                         const struct heap_outcome *outcome)
{
    const u64 *amounts = totals->amounts;
    if (amounts[HEAP_COUNT]) {
        out_line(
            out, "\nAllocated %s in %s calls. Live at the peak: %s. Live at exit: %s.",
            printable_size(amounts[HEAP_BYTES]).text, printable_count(amounts[HEAP_COUNT]).text,
            printable_size(amounts[HEAP_AT_PEAK]).text, printable_size(amounts[HEAP_AT_EXIT]).text);
        out_line(out, "Margins: allocated %s, calls %s, at the peak %s, at exit %s.",
                 margin_text(totals, HEAP_BYTES).text, margin_text(totals, HEAP_COUNT).text,
                 margin_text(totals, HEAP_AT_PEAK).text, margin_text(totals, HEAP_AT_EXIT).text);
    } else {
        out_line(out, "\nNo call of malloc was seen.");
    }
    if (amounts[HEAP_MAPPED_BYTES])
        out_line(out, "Anonymous memory from mmap and brk, outside malloc: %s.",
                 figure_text(totals, HEAP_MAPPED_BYTES).text);
    out_newline(out);
    if (amounts[HEAP_AT_PEAK])
        print_plot(out, &outcome->history, amounts[HEAP_AT_PEAK]);
}

void heap_print(struct out *out, struct json *json, const struct profile *profile,
                struct symbolizer *symbolizer, const struct heap_outcome *outcome)
{
    heap_sites sites = {0};
    struct heap_figures totals = {0};
    heap_sites_gather(&sites, &totals, outcome, profile, symbolizer);
    if (json)
        put_totals(json, &totals, outcome);
    else
        print_totals(out, &totals, outcome);
    array_each (ranking, rankings)
        print_ranking(out, json, &sites, ranking, symbolizer);
    table_deinit(&sites);
}
