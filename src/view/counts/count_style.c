#include "view/counts/count_style.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/printable.h"
#include "event/counting/metrics.h"

#define THREAD_WIDTH 24

/* In text a place's last number is padded to a width of its own. */
static const struct {
    const char *key;
    int number_width;
} place_kinds[] = {
    [SPLIT_CPUS] = {"cpu", 7}, [SPLIT_THREADS] = {"thread", 8}, [SPLIT_CORES] = {"core", 8},
    [SPLIT_DIES] = {"die", 8}, [SPLIT_SOCKETS] = {"socket", 5}, [SPLIT_NODES] = {"node", 5},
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

bool count_row_is_shown(const struct count_style *style, const struct count_row *row)
{
    return !style->hides_parts || row->kind != ROW_PART || row->parts == 1;
}

const char *count_row_cgroup(const struct count_printer *printer, const struct count_row *row)
{
    const struct count_table *table = printer->table;
    if (row->event->cgroup)
        return table->cgroups.items[row->event->cgroup - 1];
    return table->cgroups.count ? table->cgroups.items[row->place / MAX(table->places.count, 1)]
                                : printer->style->cgroup;
}

int count_metric_decimals(const struct count_style *style, const struct count_row *row)
{
    if (row->event->metric)
        return row->metric_is_percent ? 1 : 2;
    if (style->is_perfs && row->metric_is_percent && row->role >= ROLE_RETIRING)
        return 1;
    return row->metric_is_percent || row->role == ROLE_INSTRUCTIONS ? 2 : 3;
}

const char *count_metric_label(const struct count_style *style, const struct count_row *row,
                               const char *unit)
{
    static const char *const top_down[] = {"Retiring", "Bad Speculation", "Frontend Bound",
                                           "Backend Bound"};
    bool is_share = row->role >= ROLE_RETIRING && unit == role_traits[row->role].unit + 1;
    return style->is_perfs && is_share ? top_down[row->role - ROLE_RETIRING] : unit;
}

static const char *place_of(const struct count_table *table, const struct count_row *row)
{
    return table->places.count ? table->places.items[row->place % table->places.count] : NULL;
}

static void put_padded_place(const struct count_printer *printer, const char *place)
{
    buffer *line = &printer->out->text;
    enum count_split split = printer->table->split;
    size_t length = strlen(place);
    while (length && isdigit((u8)place[length - 1]))
        length--;
    AUTO_FREE char *start = xstrndup(place, length);
    if (split == SPLIT_THREADS && !printer->style->is_perfs) {
        printable_put_padded(line, place, THREAD_WIDTH);
    } else {
        printable_put_padded(line, start, split == SPLIT_THREADS ? 17 : 0);
        buffer_printf(line, "%-*s", place_kinds[split].number_width, place + length);
    }
}

/* A thread's name must not add a column. An event's is the user's own, and stays as typed. */
static void put_field(buffer *line, const char *text, const char *separator)
{
    size_t start = line->count;
    printable_put(line, text);
    for (char *at = buffer_as_text(line) + start; (at = strstr(at, separator));
         at += strlen(separator))
        memset(at, *separator == '_' ? '.' : '_', strlen(separator));
}

void count_line_start(const struct count_printer *printer, const struct count_row *row)
{
    const struct count_style *style = printer->style;
    buffer *line = &printer->out->text;
    const char *gap = style->separator ? style->separator : " ";
    const char *place = place_of(printer->table, row);
    if (printer->is_interval)
        buffer_printf(line, "%6" PRIu64 ".%09" PRIu64 "%s", printer->elapsed / SECOND,
                      printer->elapsed % SECOND, gap);
    else if (style->marks_summary && style->separator)
        buffer_printf(line, "%16s%s", "summary", gap);
    if (!place)
        return;
    if (style->separator)
        put_field(line, place, gap);
    else
        put_padded_place(printer, place);
    buffer_text(line, gap);
    if (split_is_sum(printer->table->split))
        buffer_printf(line, "%*u%s", style->separator ? 0 : 4, row->cpus, gap);
}

void count_object_start(const struct count_printer *printer, const struct count_row *row,
                        struct json *json)
{
    enum count_split split = printer->table->split;
    const char *place = place_of(printer->table, row);
    json_init(json, printer->out, printer->style->is_perfs ? JSON_AS_PERF_STAT : JSON_ROW_A_LINE);
    json_open(json, NULL, '{');
    if (printer->is_interval)
        json_number(json, "interval", ns_to_seconds(printer->elapsed), 9);
    if (place)
        json_string(json, place_kinds[split].key,
                    place + (split == SPLIT_CPUS ? strlen("CPU") : 0));
    if (split_is_sum(split))
        json_integer(json, "aggregate-number", row->cpus);
}
