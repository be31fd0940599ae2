#include "view/calls/calls_view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/name_match.h"
#include "view/calls/contrast_view.h"
#include "view/causes/words.h"
#include "view/names.h"
#include "view/text/prose.h"

#define BAR_WIDTH 40

static const struct {
    const char *key, *words;
} ends[CALL_END_COUNT] = {
    [CALL_RETURNED] = {"returned", NULL},
    [CALL_THROWN] = {"thrown", "left by an exception or longjmp"},
    [CALL_OPEN] = {"open", "had not returned at the end"},
    [CALL_JUMPED] = {"jumped", "not seen after a tail jump"},
    [CALL_UNWOUND] = {"unwound", "left by an exception or longjmp, at an unknown time"},
    [CALL_UNSEEN] = {"unseen", "not seen to end"},
};

static struct short_text time_of(u64 ns)
{
    return printable_time((double)ns);
}

static const char *method_of(const struct call_log *log)
{
    return log->method == PROBES_UPROBES ? "uprobes" : "breakpoints";
}

static void put_slow(buffer *text, const struct calls_view *view,
                     const struct function_study *function)
{
    const struct contrast *contrast = &function->contrast;
    u64 slow = function->slow.count;
    if (!slow) {
        buffer_text(text, "No call of ");
        brief_name_put(text, function->name, NAME_WIDTH);
        buffer_text(text, function->timed && function->hung.count ? " that returned" : "");
        if (!function->timed)
            buffer_text(text, function->count ? " could be timed." : " was seen.");
        else if (view->is_chosen)
            buffer_printf(text, " is that slow: the longest took %s.",
                          time_of(function->longest).text);
        else
            buffer_printf(text, " stands out: the longest took %.1f times the median.",
                          (double)function->longest / (double)MAX(function->median, 1));
        return;
    }
    u64 all = slow + contrast->other_count;
    double times = contrast->slow / (double)MAX(function->median, 1);
    buffer_printf(text, "Of %s%s call%s of ", printable_count(all).text,
                  function->nested ? " outermost" : "", all == 1 ? "" : "s");
    brief_name_put(text, function->name, NAME_WIDTH);
    buffer_printf(text, ", %s took %s%s, ", printable_count(slow).text,
                  printable_time(contrast->slow).text, slow == 1 ? "" : " on average");
    if (times < 10)
        buffer_printf(text, "%.1f times the median", times);
    else
        buffer_printf(text, "%s times the median", printable_count((u64)(times + 0.5)).text);
    buffer_text(text, contrast->deeds.count ? ", and spent " : ".");
    if (contrast->deeds.count)
        contrast_put_chief(text, contrast, view->symbolizer);
}

static void put_hung(buffer *text, const struct calls_view *view,
                     const struct function_study *function)
{
    u64 hung = function->hung.count;
    buffer_printf(text, "%s call%s of ", printable_count(hung).text, hung == 1 ? "" : "s");
    brief_name_put(text, function->name, NAME_WIDTH);
    buffer_printf(text, " had not returned after %s%s", printable_time(function->hang.slow).text,
                  hung == 1 ? "" : " on average");
    buffer_text(text, function->hang.deeds.count ? ", and had spent " : ".");
    if (function->hang.deeds.count)
        contrast_put_chief(text, &function->hang, view->symbolizer);
}

/* Whether more time is in the calls that have not returned. */
static bool is_mainly_hung(const struct function_study *function)
{
    return function->hang.slow * (double)function->hung.count >
           function->contrast.slow * (double)function->slow.count;
}

void calls_put_sentence(buffer *text, const struct calls_view *view,
                        const struct function_study *function)
{
    bool hung_lead = is_mainly_hung(function);
    (hung_lead ? put_hung : put_slow)(text, view, function);
    if (!function->hung.count || !function->timed)
        return;
    buffer_u8(text, ' ');
    (hung_lead ? put_slow : put_hung)(text, view, function);
}

static void print_counts(struct out *out, const struct calls_view *view,
                         const struct function_study *function)
{
    AUTO_BUFFER text = {0};
    out_newline(out);
    out_line(out, "  %11s  %9s  %9s  %9s  %9s  %9s  %9s", "Calls", "Median", "90%", "99%", "99.9%",
             "Longest", "In all");
    const u64 times[] = {function->median, function->p90,     function->p99,
                         function->p999,   function->longest, function->total};
    buffer_printf(&out->text, "  %11s", printable_count(function->count).text);
    array_each (time, times)
        buffer_printf(&out->text, "  %9s", function->timed ? time_of(*time).text : "-");
    out_newline(out);
    if (function->nested)
        buffer_printf(&text, "Of these: %s made inside another",
                      printable_count(function->nested).text);
    for (enum call_end how = CALL_THROWN; how < CALL_END_COUNT; how++)
        if (function->by_end[how])
            buffer_printf(&text, "%s%s %s", text.count ? "; " : "Of these: ",
                          printable_count(function->by_end[how]).text, ends[how].words);
    buffer_printf(&text, "%sA call's %s cost about %s, of which %s lies in its length.",
                  text.count ? ". " : "", method_of(view->study->log), time_of(function->cost).text,
                  time_of(function->cost_inside).text);
    prose_print(out, buffer_as_text(&text), 2, 2, view->width);
}

static struct short_text edge_text(u64 ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct short_text result;
    size_t unit = 0;
    for (; ns >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
        ns /= 1000;
    snprintf(result.text, sizeof(result.text), "%" PRIu64 " %s", ns, units[unit]);
    return result;
}

static void print_histogram(struct out *out, const struct function_study *function)
{
    u64 most = 0, all = 0;
    vec_each (bucket, &function->histogram) {
        most = MAX(most, bucket->count);
        all += bucket->time;
    }
    out_newline(out);
    out_line(out, "  %16s  %11s  %6s", "Length", "Calls", "Time");
    vec_each (bucket, &function->histogram) {
        buffer_printf(&out->text, "  %6s to %6s  %11s  %5.1f%%%s", edge_text(bucket->from).text,
                      edge_text(bucket->to).text, printable_count(bucket->count).text,
                      percent_of(bucket->time, all), bucket->count ? "  " : "");
        buffer_fill(&out->text, '#',
                    bucket->count ? MAX(part_of(BAR_WIDTH, bucket->count, most), 1) : 0);
        out_newline(out);
    }
}

static const char *thread_of(const struct calls_view *view, const struct call *call)
{
    const struct life *life = table_find(&view->study->history->lives, call->tid);
    return life ? life->comm : NULL;
}

static void print_call(struct out *out, const struct calls_view *view, const struct call *call)
{
    const struct call_site *site = &view->study->log->callers.items[call->caller];
    AUTO_FREE char *caller = name_in_source(site->symbol);
    AUTO_FREE char *thread =
        xasprintf("%s %d", thread_of(view, call) ? thread_of(view, call) : "-", call->tid);
    buffer_printf(&out->text, "  %9s  %7" PRIu64 ".%06" PRIu64 "  ",
                  time_of(call_length(call)).text, call->start / SECOND,
                  call->start % SECOND / MICROSECOND);
    printable_put_padded(&out->text, thread, -23);
    buffer_text(&out->text, "  ");
    brief_name_put(&out->text, *caller ? caller : "[unknown]", NAME_WIDTH);
    if (*site->file) {
        buffer_text(&out->text, " (");
        printable_put_short(&out->text, path_base(site->file), NAME_WIDTH);
        buffer_printf(&out->text, ":%u)", site->line);
    }
    out_line(out, "%s",
             call->how == CALL_OPEN     ? ", had not returned"
             : call->how == CALL_THROWN ? ", unwound"
                                        : "");
}

static void print_function(struct out *out, const struct calls_view *view,
                           const struct function_study *function)
{
    AUTO_BUFFER text = {0};
    buffer_text(&text, "Calls of ");
    brief_name_put(&text, function->name, view->width * 2 / 3);
    buffer_text(&text, " in ");
    printable_put_short(&text, function->function->dso, view->width / 4);
    prose_print_heading(out, view->has_colour, buffer_as_text(&text));
    text.count = 0;
    calls_put_sentence(&text, view, function);
    prose_print(out, buffer_as_text(&text), 2, 2, view->width);
    if (function->count)
        print_counts(out, view, function);
    if (function->timed)
        print_histogram(out, function);
    contrast_print_table(out, &function->contrast, view->symbolizer, "call", view->has_colour);
    if (!function->slowest.count)
        return;
    prose_print_heading(out, view->has_colour, "Slowest calls");
    out_line(out, "  %9s  %14s  %-23s  %s", "Length", "Time", "Thread", "Caller");
    vec_each (call, &function->slowest)
        print_call(out, view, call);
}

/* The limit is rounded down to what can be typed, and leaves in all the slow ones. */
static void put_limit(buffer *command, const span_list *slow)
{
    u64 least = UINT64_MAX, step = 1;
    vec_each (span, slow)
        least = MIN(least, MAX(span->end - span->start, 2) - 1);
    while (least / step >= 100)
        step *= 10;
    least -= least % step;
    buffer_printf(command, " --over %.10g%s",
                  (double)least / (double)(least < MILLISECOND ? MICROSECOND : MILLISECOND),
                  least < MILLISECOND ? "us" : "ms");
}

static void print_next(struct out *out, const struct calls_view *view,
                       const struct function_study *function)
{
    AUTO_BUFFER command = {0};
    const span_list *slow = is_mainly_hung(function) ? &function->hung : &function->slow;
    buffer_text(&command, "ferv report --wall -g");
    if (slow->count)
        put_limit(&command, slow);
    if (view->study->log->functions.count > 1 || !slow->count) {
        buffer_text(&command, " --in ");
        text_quote_command(&command, &function->name, 1);
    }
    if (!text_equal(view->path, "perf.data")) {
        buffer_text(&command, " -i ");
        text_quote_command(&command, (char *const *)&view->path, 1);
    }
    buffer_printf(&out->text, "\n  Next, the stacks of the %scalls: ", slow->count ? "slow " : "");
    printable_put(&out->text, buffer_as_text(&command));
    out_newline(out);
}

void calls_print_text(struct out *out, const struct calls_view *view)
{
    vec_each (function, &view->study->functions) {
        print_function(out, view, function);
        if (function->timed || function->hung.count)
            print_next(out, view, function);
    }
}

static void put_time_json(struct json *json, const char *key, const struct function_study *function,
                          u64 time)
{
    if (function->timed)
        json_integer(json, key, time);
    else
        json_string(json, key, NULL);
}

static void put_call_json(struct json *json, const struct calls_view *view, const struct call *call)
{
    const struct call_site *site = &view->study->log->callers.items[call->caller];
    AUTO_FREE char *caller = name_in_source(site->symbol);
    json_open(json, NULL, '{');
    json_integer(json, "length_ns", call_length(call));
    json_integer(json, "start_ns", call->start);
    json_signed(json, "pid", call->pid);
    json_signed(json, "tid", call->tid);
    json_string(json, "comm", thread_of(view, call));
    json_string(json, "caller", *caller ? caller : NULL);
    json_string(json, "file", *site->file ? site->file : NULL);
    if (*site->file)
        json_integer(json, "line", site->line);
    else
        json_string(json, "line", NULL);
    json_string(json, "end", ends[call->how].key);
    json_close(json, '}');
}

static void put_figures_json(struct json *json, const struct function_study *function)
{
    json_integer(json, "count", function->count);
    json_integer(json, "timed", function->timed);
    json_integer(json, "nested", function->nested);
    json_open(json, "ends", '{');
    for (enum call_end how = 0; how < CALL_END_COUNT; how++)
        json_integer(json, ends[how].key, function->by_end[how]);
    json_close(json, '}');
    put_time_json(json, "median_ns", function, function->median);
    put_time_json(json, "p90_ns", function, function->p90);
    put_time_json(json, "p99_ns", function, function->p99);
    put_time_json(json, "p999_ns", function, function->p999);
    put_time_json(json, "max_ns", function, function->longest);
    put_time_json(json, "total_ns", function, function->total);
    json_integer(json, "probe_cost_ns", function->cost);
    json_integer(json, "probe_cost_inside_ns", function->cost_inside);
    json_open(json, "histogram", '[');
    vec_each (bucket, &function->histogram) {
        json_open(json, NULL, '{');
        json_integer(json, "from_ns", bucket->from);
        json_integer(json, "to_ns", bucket->to);
        json_integer(json, "count", bucket->count);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_function_json(struct json *json, const struct calls_view *view,
                              const struct function_study *function)
{
    AUTO_BUFFER sentence = {0};
    calls_put_sentence(&sentence, view, function);
    json_open(json, NULL, '{');
    json_string(json, "symbol", function->name);
    json_string(json, "dso", function->function->dso);
    json_string(json, "explanation", buffer_as_text(&sentence));
    put_figures_json(json, function);
    if (function->slow.count) {
        json_open(json, "slow", '{');
        json_integer(json, "from_ns", function->slow_from);
        contrast_print_json(json, &function->contrast, view->symbolizer);
        json_close(json, '}');
    } else {
        json_string(json, "slow", NULL);
    }
    if (function->hung.count) {
        json_open(json, "hung", '{');
        contrast_print_json(json, &function->hang, view->symbolizer);
        json_close(json, '}');
    } else {
        json_string(json, "hung", NULL);
    }
    json_open(json, "slowest", '[');
    vec_each (call, &function->slowest)
        put_call_json(json, view, call);
    json_close(json, ']');
    json_close(json, '}');
}

void calls_print_json(struct json *json, const struct calls_view *view)
{
    u64 blind = 0;
    array_each (time, view->study->log->blind)
        blind += *time;
    json_string(json, "probes", method_of(view->study->log));
    json_integer(json, "uncounted_ns", blind);
    json_open(json, "functions", '[');
    vec_each (function, &view->study->functions)
        put_function_json(json, view, function);
    json_close(json, ']');
}
