#include "view/text/difference_view.h"

#include <math.h>

#include "base/printable.h"
#include "view/sheet.h"

static const char *const verdicts[] = {
    [CHANGE_NOISE] = "noise", [CHANGE_FOLLOWS] = "follows", [CHANGE_REAL] = "real"};

/* One of the view's tables. */
struct part {
    const struct difference *difference;
    const char *name;
    enum weight_unit unit;
};

static struct part event_part_of(const struct difference_view *view)
{
    return (struct part){view->difference, view->event->name, event_unit(view->event)};
}

static struct part waiting_part_of(const struct difference_view *view)
{
    return (struct part){view->waiting, "Waiting", UNIT_TIME};
}

static bool waiting_is_news(const struct difference_view *view)
{
    return view->waiting && difference_count_real(view->waiting);
}

/* Fills `parts` in the order in which they are told, and returns their number. */
static size_t list_parts(const struct difference_view *view, struct part parts[2])
{
    bool waiting_leads = waiting_is_news(view);
    parts[waiting_leads] = event_part_of(view);
    parts[!waiting_leads] = waiting_part_of(view);
    return view->waiting ? 2 : 1;
}

static struct short_text amount_of(const struct part *part, u64 amount)
{
    return part->unit == UNIT_TIME    ? printable_duration(amount)
           : part->unit == UNIT_BYTES ? printable_size(amount)
                                      : printable_count(amount);
}

static void put_main_wait(buffer *text, const struct difference *difference)
{
    const struct wait_change *wait = difference_main_wait(difference);
    if (wait)
        buffer_printf(text, "%s waits %s %s (%s), and the run went from %s to %s. ", wait->key.site,
                      printable_duration((u64)fabs(wait->delay)).text,
                      wait->delay > 0 ? "longer" : "less",
                      wait_kind_name((enum wait_kind)wait->key.kind),
                      printable_duration(difference->times[BEFORE].wall).text,
                      printable_duration(difference->times[AFTER].wall).text);
}

/* One that comes second speaks only for its own table. */
static void put_sentences(buffer *text, const struct part *part, bool is_first)
{
    const struct difference *difference = part->difference;
    size_t real = difference_count_real(difference);
    put_main_wait(text, difference);
    buffer_printf(text, "%s went from %s to %s", part->name,
                  amount_of(part, difference->totals[BEFORE].period).text,
                  amount_of(part, difference->totals[AFTER].period).text);
    if (difference->totals[BEFORE].period)
        buffer_printf(text, " (%+.1f%%)", difference_growth(difference, difference->totals));
    if (real)
        buffer_printf(text, ". %zu function%s changed by more than noise.", real,
                      real == 1 ? "" : "s");
    else
        buffer_text(text, is_first ? ". No function changed by more than noise."
                                   : ". None of that is a function's own doing.");
}

char *difference_headline(const struct difference_view *view)
{
    AUTO_BUFFER text = {0};
    struct part parts[2];
    for (size_t i = 0, count = list_parts(view, parts); i < count; i++) {
        buffer_text(&text, i ? " " : "");
        put_sentences(&text, &parts[i], !i);
    }
    return xstrdup(buffer_as_text(&text));
}

static void add_row(struct sheet *sheet, const struct part *part,
                    const struct function_change *function)
{
    const struct difference *difference = part->difference;
    double change = change_of(function->costs),
           before = difference_share(difference, function, BEFORE);
    AUTO_FREE char *text =
        xasprintf("%c%s", change < 0 ? '-' : '+', amount_of(part, (u64)fabs(change)).text);
    sheet_number(sheet, before);
    sheet_number(sheet, difference_share(difference, function, AFTER) - before);
    sheet_number(sheet, (double)function->costs[BEFORE].period);
    sheet_number(sheet, (double)function->costs[AFTER].period);
    sheet_text(sheet, text);
    sheet_number(sheet, function->costs[BEFORE].period
                            ? 100 * change / (double)function->costs[BEFORE].period
                            : NAN);
    sheet_number(sheet, function->verdict == CHANGE_REAL);
    sheet_text(sheet, verdicts[function->verdict]);
    if (difference->waits.count) {
        sheet_text(sheet, function->wait ? wait_kind_name((enum wait_kind)function->wait->key.kind)
                                         : NULL);
        sheet_number(sheet, function->delay);
    }
    sheet_text(sheet, function->dso);
    sheet_text(sheet, function->key.name);
}

#define FIGURE_COLUMNS                                                                             \
    {"Baseline", "baseline", SHEET_PERCENT}, {"Delta", "delta", SHEET_CHANGE},                     \
        {NULL, "cost_before", SHEET_COUNT}, {NULL, "cost_after", SHEET_COUNT},                     \
        {"Cost", "", SHEET_FIGURE}, {"Of its own", "cost_change_percent", SHEET_CHANGE},           \
    {                                                                                              \
        NULL, "significant", SHEET_FLAG                                                            \
    }

static const struct sheet_column plain_columns[] = {FIGURE_COLUMNS,
                                                    {"Change", "change", SHEET_TEXT},
                                                    {"Shared Object", "dso", SHEET_TEXT},
                                                    {"Symbol", "symbol", SHEET_TEXT},
                                                    {0}};

static const struct sheet_column columns_with_waits[] = {FIGURE_COLUMNS,
                                                         {"Change", "change", SHEET_TEXT},
                                                         {"Wait", "wait", SHEET_TEXT},
                                                         {NULL, "delay", SHEET_COUNT},
                                                         {"Shared Object", "dso", SHEET_TEXT},
                                                         {"Symbol", "symbol", SHEET_TEXT},
                                                         {0}};

static void fill_sheet(struct sheet *sheet, const struct part *part, size_t most_rows)
{
    const struct difference *difference = part->difference;
    sheet_init(sheet, difference->waits.count ? columns_with_waits : plain_columns);
    for (size_t i = 0; i < MIN(most_rows, difference->functions.count); i++)
        add_row(sheet, part, &difference->functions.items[i]);
}

void difference_print_text(struct out *out, const struct difference_view *view, size_t most_rows)
{
    struct part parts[2];
    bool is_first = true;
    for (size_t i = 0, count = list_parts(view, parts); i < count; i++) {
        AUTO_BUFFER title = {0};
        struct sheet sheet;
        put_sentences(&title, &parts[i], is_first);
        fill_sheet(&sheet, &parts[i], most_rows);
        is_first &= !sheet.cells.count;
        sheet_finish(&sheet, out, NULL, buffer_as_text(&title), NULL);
    }
}

static void put_part(struct json *json, struct part part, size_t most_rows)
{
    const struct difference *difference = part.difference;
    struct sheet sheet;
    json_integer(json, "cost_before", difference->totals[BEFORE].period);
    json_integer(json, "cost_after", difference->totals[AFTER].period);
    if (difference->waits.count) {
        json_integer(json, "wall_before", difference->times[BEFORE].wall);
        json_integer(json, "wall_after", difference->times[AFTER].wall);
    }
    fill_sheet(&sheet, &part, most_rows);
    sheet_finish(&sheet, json->out, json, NULL, "rows");
}

void difference_print_json(struct json *json, const struct difference_view *view, size_t most_rows)
{
    json_string(json, "event", view->event->name);
    put_part(json, event_part_of(view), most_rows);
    if (!view->waiting)
        return;
    json_open(json, "waiting", '{');
    put_part(json, waiting_part_of(view), most_rows);
    json_close(json, '}');
}
