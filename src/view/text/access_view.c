#include "view/text/access_view.h"

#include <math.h>

#include "base/printable.h"
#include "view/cores.h"
#include "view/sheet.h"

#define USUAL_ROWS 15
#define FIGURES 3

struct access_table {
    u32 keys;
    const char *title, *name;
    bool needs_hardware;
};

static void print_table(struct out *out, struct json *json, const struct accesses *accesses,
                        u32 event, const struct access_table *table, size_t most_rows)
{
    access_rows rows = {0};
    struct access_row total = accesses_rank(accesses, event, table->keys, &rows);
    struct sheet_column columns[FIGURES + ACCESS_KEY_COUNT + 1] = {
        {"overhead", "percent", SHEET_PERCENT},
        {"samples", "samples", SHEET_COUNT},
        {total.latency ? "mean cycles" : NULL, "mean_latency", SHEET_COUNT}};
    struct sheet sheet;
    sheet_init(&sheet, columns);
    for (size_t key = 0, count = FIGURES; key < ACCESS_KEY_COUNT; key++)
        if (table->keys & BIT(key))
            columns[count++] =
                (struct sheet_column){access_keys[key].heading, access_keys[key].name, SHEET_TEXT};
    for (size_t i = 0; i < MIN(rows.count, most_rows); i++) {
        const struct access_row *row = &rows.items[i];
        sheet_number(&sheet, percent_of(row->cost, total.cost));
        sheet_number(&sheet, (double)row->samples);
        sheet_number(&sheet, total.latency ? (double)row->latency / (double)row->samples : NAN);
        for (size_t key = 0; key < ACCESS_KEY_COUNT; key++)
            if (table->keys & BIT(key))
                sheet_text(&sheet, row->key.texts[key]);
    }
    sheet_finish(&sheet, out, json, table->title, table->name);
    table_deinit(&rows);
}

static void print_event(struct out *out, struct json *json, const struct accesses *accesses,
                        u32 index, u32 keys)
{
    static const struct access_table tables[] = {
        {BIT(ACCESS_LEVEL), "By memory level", "levels", true},
        {BIT(ACCESS_LATENCY), "By latency, in cycles", "latencies", true},
        {BIT(ACCESS_FUNCTION) | BIT(ACCESS_DSO), "By function", "functions", false},
        {BIT(ACCESS_VARIABLE) | BIT(ACCESS_REGION), "By data", "data", false}};
    const struct event *event = &accesses->events->events.items[index];
    access_rows all = {0};
    struct access_row total = accesses_rank(accesses, index, 0, &all);
    table_deinit(&all);
    if (!total.samples)
        return;
    core_shares cores = {0};
    accesses_divide(accesses, index, &cores);
    if (json) {
        json_open(json, NULL, '{');
        json_string(json, "event", event->name);
        json_integer(json, "samples", total.samples);
        json_integer(json, "total_latency", total.latency);
        core_shares_put_json(json, &cores, false);
    } else {
        buffer_printf(&out->text, "%s samples of ", printable_count(total.samples).text);
        printable_put(&out->text, event->name);
        if (total.latency)
            buffer_printf(&out->text, ", weighted by latency: %s cycles in all",
                          printable_count(total.latency).text);
        buffer_text(&out->text, cores.count ? "\nBy kind of core: " : "");
        core_shares_put(&out->text, &cores, false);
        out_line(out, "\n");
    }
    vec_deinit(&cores);
    if (keys)
        print_table(out, json, accesses, index,
                    &(struct access_table){keys, "By the chosen keys", "rows", false}, SIZE_MAX);
    array_each (table, tables)
        if (!keys && (!table->needs_hardware || event_is_hardware(&event->attr)))
            print_table(out, json, accesses, index, table, json ? SIZE_MAX : USUAL_ROWS);
    if (json)
        json_close(json, '}');
}

void accesses_print(struct out *out, struct json *json, const struct accesses *accesses, u32 keys)
{
    for (u32 i = 0; i < accesses->events->events.count; i++)
        print_event(out, json, accesses, i, keys);
}
