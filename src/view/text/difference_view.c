#include "view/text/difference_view.h"

#include <math.h>

#include "base/printable.h"

#include "view/sheet.h"

static struct short_text amount_of(const struct event *event, u64 amount)
{
    enum weight_unit unit = event_unit(event);
    return unit == UNIT_TIME    ? printable_duration(amount)
           : unit == UNIT_BYTES ? printable_size(amount)
                                : printable_count(amount);
}

char *difference_sentence(const struct difference *difference, const struct event *event)
{
    size_t real = 0;
    vec_each (function, &difference->functions)
        real += function->is_real;
    AUTO_FREE char *count =
        real ? xasprintf("%zu function%s", real, real == 1 ? "" : "s") : xstrdup("No function");
    return xasprintf("%s went from %s to %s (%+.1f%%). %s changed by more than noise.", event->name,
                     amount_of(event, difference->totals[BEFORE].period).text,
                     amount_of(event, difference->totals[AFTER].period).text,
                     difference_growth(difference, difference->totals), count);
}

static void add_rows(struct sheet *sheet, const struct difference *difference,
                     const struct event *event, size_t most_rows)
{
    vec_each (function, &difference->functions) {
        if (!most_rows--)
            break;
        double change = change_of(function->costs),
               before = difference_share(difference, function, BEFORE);
        AUTO_FREE char *text =
            xasprintf("%c%s", change < 0 ? '-' : '+', amount_of(event, (u64)fabs(change)).text);
        sheet_number(sheet, before);
        sheet_number(sheet, difference_share(difference, function, AFTER) - before);
        sheet_number(sheet, (double)function->costs[BEFORE].period);
        sheet_number(sheet, (double)function->costs[AFTER].period);
        sheet_text(sheet, text);
        sheet_number(sheet, function->costs[BEFORE].period
                                ? 100 * change / (double)function->costs[BEFORE].period
                                : NAN);
        sheet_number(sheet, function->is_real);
        sheet_text(sheet, function->is_real ? "real" : "noise");
        sheet_text(sheet, function->dso);
        sheet_text(sheet, function->key.name);
    }
}

static const struct sheet_column columns[] = {{"Baseline", "baseline", SHEET_PERCENT},
                                              {"Delta", "delta", SHEET_CHANGE},
                                              {NULL, "cost_before", SHEET_COUNT},
                                              {NULL, "cost_after", SHEET_COUNT},
                                              {"Cost", "", SHEET_FIGURE},
                                              {"Of its own", "cost_change_percent", SHEET_CHANGE},
                                              {NULL, "significant", SHEET_FLAG},
                                              {"Change", "", SHEET_TEXT},
                                              {"Shared Object", "dso", SHEET_TEXT},
                                              {"Symbol", "symbol", SHEET_TEXT},
                                              {0}};

void difference_print_text(struct out *out, const struct difference *difference,
                           const struct event *event, size_t most_rows)
{
    AUTO_FREE char *sentence = difference_sentence(difference, event);
    struct sheet sheet;
    sheet_init(&sheet, columns);
    add_rows(&sheet, difference, event, most_rows);
    sheet_finish(&sheet, out, NULL, sentence, NULL);
}

void difference_print_json(struct json *json, const struct difference *difference,
                           const struct event *event, size_t most_rows)
{
    struct sheet sheet;
    sheet_init(&sheet, columns);
    json_string(json, "event", event->name);
    json_integer(json, "cost_before", difference->totals[BEFORE].period);
    json_integer(json, "cost_after", difference->totals[AFTER].period);
    add_rows(&sheet, difference, event, most_rows);
    sheet_finish(&sheet, json->out, json, NULL, "rows");
}
