#include <inttypes.h>

#include "base/printable.h"
#include "view/json.h"
#include "view/text/count_view.h"

#define VALUE_WIDTH 16

static void put_mean(buffer *line, const struct count_style *style, const struct change *change,
                     double mean, int width)
{
    if (!change->is_known)
        buffer_printf(line, "%*s", width,
                      change->is_unsupported ? "<not supported>" : "<not counted>");
    else if (strcmp(change->unit, "seconds") == 0)
        buffer_printf(line, "%*.6f", width, mean);
    else
        count_put(line, style, mean, !*change->unit && change->before >= 100, width);
}

static bool has_percent(const struct change *change)
{
    return change->is_known && change->before > 0;
}

static double percent(const struct change *change, double amount)
{
    return 100 * amount / change->before;
}

static void print_text_row(struct out *out, const struct count_style *style,
                           const struct change *change)
{
    buffer *line = &out->text;
    double difference = change->after - change->before;
    put_mean(line, style, change, change->before, VALUE_WIDTH);
    buffer_u8(line, ' ');
    put_mean(line, style, change, change->after, VALUE_WIDTH);
    buffer_printf(line, " %-7s ", change->unit);
    printable_put_padded(line, change->name, change->is_known ? -22 : 0);
    if (has_percent(change))
        buffer_printf(line, " %+8.1f%% +- %6.1f%%", percent(change, difference),
                      percent(change, change->margin));
    else if (change->is_known)
        buffer_printf(line, " %+8.1f  +- %6.1f%s", difference, change->margin,
                      change->is_real ? " " : "");
    out_line(out, "%s", change->is_real ? "  *" : "");
}

static void print_separated_row(struct out *out, const struct count_style *style,
                                const struct change *change)
{
    const char *gap = style->separator;
    put_mean(&out->text, style, change, change->before, 0);
    buffer_text(&out->text, gap);
    put_mean(&out->text, style, change, change->after, 0);
    buffer_printf(&out->text, "%s%s%s%s%s", gap, change->unit, gap, change->name, gap);
    if (has_percent(change))
        buffer_printf(&out->text, "%.2f%s%.2f", percent(change, change->after - change->before),
                      gap, percent(change, change->margin));
    out_line(out, "%s%s%s", has_percent(change) ? "" : gap, gap, change->is_real ? "real" : "");
}

static void put_optional(struct json *json, const char *key, bool is_known, double number)
{
    if (is_known)
        json_number(json, key, number, 6);
    else
        json_string(json, key, NULL);
}

static void print_json_row(struct out *out, const struct change *change)
{
    struct json json;
    json_init(&json, out, JSON_ROW_A_LINE);
    bool has_base = has_percent(change);
    json_open(&json, NULL, '{');
    json_string(&json, "event", change->name);
    json_string(&json, "unit", change->unit);
    put_optional(&json, "a", change->is_known, change->before);
    put_optional(&json, "b", change->is_known, change->after);
    put_optional(&json, "change-percent", has_base,
                 has_base ? percent(change, change->after - change->before) : 0);
    put_optional(&json, "margin-percent", has_base, has_base ? percent(change, change->margin) : 0);
    json_bool(&json, "real", change->is_real);
    json_close(&json, '}');
}

static void print_text(struct out *out, const struct count_style *style, const change_list *changes,
                       char *const commands[2], u64 runs)
{
    bool any_real = false;
    out_line(out, "\n Means of %" PRIu64 " alternating runs of each of:", runs);
    for (int i = 0; i < 2; i++) {
        buffer_printf(&out->text, "   %c: ", 'A' + i);
        printable_put(&out->text, commands[i]);
        out_newline(out);
    }
    out_line(out, "\n%*s %*s %31s%s", VALUE_WIDTH, "A", VALUE_WIDTH, "B", "",
             "   change from A to B");
    vec_each (change, changes) {
        print_text_row(out, style, change);
        any_real |= change->is_real;
    }
    out_line(out, "\n %s The intervals hold together with %.0f%% confidence.\n",
             any_real ? "* marks a real change; noise explains the others."
                      : "Noise explains every change.",
             100 * COMPARISON_CONFIDENCE);
}

void changes_print(struct out *out, const struct count_style *style, const change_list *changes,
                   char *const commands[2], u64 runs)
{
    if (!style->as_json && !style->separator) {
        print_text(out, style, changes, commands, runs);
        return;
    }
    vec_each (change, changes) {
        if (style->as_json)
            print_json_row(out, change);
        else
            print_separated_row(out, style, change);
    }
}
