#include "view/text/summary_view.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "view/calls/burst_view.h"
#include "view/calls/calls_view.h"
#include "view/calls/contrast_view.h"
#include "view/causes/cause_view.h"
#include "view/causes/words.h"
#include "view/cores.h"
#include "view/names.h"
#include "view/text/books_view.h"
#include "view/text/prose.h"

#define INDENT 9
#define FEW_SAMPLES 100
#define FUNCTIONS_BESIDE_WAITS 3
#define LONGEST_CALLER 40
#define FEW_CALLERS 5 /* a longer path shows only the user's own */

static const struct function *function_at(const struct summary_view *view, u32 function)
{
    return &view->symbolizer->functions.items[function];
}

static void print_wrapped(struct out *out, const struct summary_view *view, const char *text)
{
    prose_print(out, text, 2, 4, view->width);
}

static void print_title(struct out *out, const struct summary_view *view)
{
    const struct recording *recording = view->recording;
    int status = (int)recording->facts[FACT_WAIT_STATUS];
    AUTO_BUFFER title = {0};
    buffer_text(&title, "Profile of ");
    printable_put_short(&title, recording->target ? recording->target : view->path,
                        view->width - 36);
    if (WIFSIGNALED(status))
        buffer_printf(&title, " (ended by signal %d)", WTERMSIG(status));
    else if (status)
        buffer_printf(&title, " (exit status %d)", WEXITSTATUS(status));
    prose_print_heading(out, view->has_colour, buffer_as_text(&title));
}

static void print_times(struct out *out, const struct summary_view *view)
{
    const u64 *facts = view->recording->facts;
    const struct evidence *evidence = &view->summary->evidence;
    if (!recording_knows(view->recording, FACT_WALL_TIME)) {
        out_line(out, "  %s from the first sample to the last",
                 printable_duration(view->tally->last_time - view->tally->first_time).text);
        return;
    }
    buffer_printf(&out->text, "  %s wall", printable_duration(facts[FACT_WALL_TIME]).text);
    if (view->summary->has_verdict)
        buffer_printf(&out->text, ", %s user, %s kernel: %.2f CPUs busy",
                      time_text(evidence->shown_user * SECOND).text,
                      time_text(evidence->shown_kernel * SECOND).text,
                      (evidence->shown_user + evidence->shown_kernel) / evidence->wall);
    if (recording_knows(view->recording, FACT_ALL_BLOCKED_TIME) && !evidence->privileged)
        buffer_printf(&out->text, ", all blocked for %s",
                      printable_duration(facts[FACT_ALL_BLOCKED_TIME]).text);
    out_newline(out);
}

static void print_cores(struct out *out, const struct summary_view *view)
{
    const core_shares *cores = &view->summary->cores;
    AUTO_BUFFER text = {0};
    if (!cores->count)
        return;
    bool of_time = core_shares_are_timed(cores);
    buffer_printf(&text, "%s by kind of core: ",
                  of_time ? "CPU time"
                          : view->recording->events.events.items[view->summary->event].name);
    core_shares_put(&text, cores, of_time);
    print_wrapped(out, view, buffer_as_text(&text));
}

static void print_runtime(struct out *out, const struct summary_view *view)
{
    struct runtime_time time = view->summary->runtime;
    AUTO_FREE char *text =
        xasprintf("Of the CPU time, the garbage collector has %.1f%% and the compiler %.1f%%.",
                  time.collector, time.compiler);
    if (time.is_known)
        print_wrapped(out, view, text);
}

/* The first paragraph, or NULL. The caller frees. */
static char *explain(const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    struct calls_view calls = {.study = &summary->calls,
                               .symbolizer = view->symbolizer,
                               .is_chosen = call_choice_has_limit(summary->choice)};
    AUTO_FREE char *verdict = summary->has_verdict ? cause_paragraph(view) : NULL;
    buffer text = {0};
    if (verdict) {
        buffer_text(&text, verdict);
        bursts_put_sentence(&text, view);
    } else if (call_choice_is_made(summary->choice)) {
        buffer_text(&text, "Samples are only of the time inside the chosen calls.");
    }
    vec_each (function, &summary->calls.functions) {
        buffer_text(&text, text.count ? " " : "");
        calls_put_sentence(&text, &calls, function);
    }
    return text.items ? buffer_as_text(&text) : NULL;
}

static void print_verdict(struct out *out, const struct summary_view *view)
{
    AUTO_FREE char *text = explain(view);
    if (text)
        prose_print(out, text, 2, 2, view->width);
}

static void print_contrasts(struct out *out, const struct summary_view *view)
{
    contrast_print_table(out, &view->summary->bursts.contrast, view->symbolizer, "turn",
                         view->has_colour);
    vec_each (function, &view->summary->calls.functions)
        contrast_print_table(out, &function->contrast, view->symbolizer, "call", view->has_colour);
}

static void print_processes(struct out *out, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    bool has_path = summary->inquiry.kind == INQUIRY_OF_PATH;
    if (summary->process_count < 2)
        return;
    AUTO_FREE char *heading = xasprintf("%u processes, by CPU time%s", summary->process_count,
                                        has_path ? ", with what the end waited for" : "");
    prose_print_heading(out, view->has_colour, heading);
    for (size_t i = 0; i < MIN(summary->processes.count, SUMMARY_PROCESSES); i++) {
        const struct process_group *group = &summary->processes.items[i];
        buffer_printf(&out->text, " %8s  ", printable_duration(group->ran).text);
        if (has_path)
            buffer_printf(&out->text, "%5.1f%%  ", 100 * group->charged / summary->inquiry.whole);
        printable_put_short(&out->text, group->brief, view->width - 30);
        if (group->processes > 1)
            buffer_printf(&out->text, "  (%u)", group->processes);
        out_newline(out);
    }
}

static void put_processes(struct json *json, const struct summary *summary)
{
    json_open(json, "processes", '[');
    for (size_t i = 0; i < MIN(summary->processes.count, SUMMARY_PROCESSES); i++) {
        const struct process_group *group = &summary->processes.items[i];
        json_open(json, NULL, '{');
        json_string(json, "cmdline", group->key);
        json_integer(json, "count", group->processes);
        json_integer(json, "threads", group->threads);
        json_number(json, "cpu_seconds", ns_to_seconds(group->ran), 6);
        json_number(json, "charged_seconds", group->charged / SECOND, 6);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* The nearest callers that fit, and then the outermost. */
static void print_path(struct out *out, const struct summary_view *view,
                       const struct hot_function *hot)
{
    AUTO_BUFFER tail = {0}, step = {0};
    if (!hot->callers.count)
        return;
    buffer_text(&tail, " <- ");
    brief_name_put(&tail, function_at(view, *vec_last(&hot->callers))->name,
                   view->width / (hot->callers.count == 1 ? 2 : 4));
    size_t left =
        view->width - INDENT - strlen("100%: <- ...") - printable_width(buffer_as_text(&tail));
    buffer_printf(&out->text, "%*s%.0f%%:", INDENT, "", hot->path_percent);
    for (size_t i = 0; i + 1 < hot->callers.count; i++) {
        step.count = 0;
        if (hot->callers.count > FEW_CALLERS &&
            script_rank_of(function_at(view, *vec_last(&hot->callers))) != RANK_PACKAGE &&
            function_is_library(function_at(view, hot->callers.items[i])))
            continue;
        size_t width = brief_name_put(&step, function_at(view, hot->callers.items[i])->name,
                                      MIN(LONGEST_CALLER, i ? SIZE_MAX : left - 4)) +
                       4;
        buffer_printf(&out->text, " <- %s", width <= left ? buffer_as_text(&step) : "...");
        if (width > left)
            break;
        left -= width;
    }
    out_line(out, "%s", buffer_as_text(&tail));
}

static void print_functions(struct out *out, const struct summary_view *view)
{
    if (view->summary->functions.count)
        prose_print_heading(out, view->has_colour,
                            "Hottest functions, each with its main call path");
    size_t most = cause_shows_waits(view) ? FUNCTIONS_BESIDE_WAITS : SUMMARY_FUNCTIONS;
    for (size_t i = 0; i < MIN(view->summary->functions.count, most); i++) {
        const struct hot_function *hot = &view->summary->functions.items[i];
        const struct function *function = function_at(view, hot->function);
        size_t dso_width = MIN(printable_width(function->key.dso), view->width / 3);
        buffer_printf(&out->text, " %5.1f%%  ", hot->percent);
        brief_name_put(&out->text, function->name, view->width - INDENT - dso_width - 4);
        if (!hot->is_gap) {
            buffer_text(&out->text, "  in ");
            printable_put_short(&out->text, function->key.dso, dso_width);
        }
        out_newline(out);
        print_path(out, view, hot);
    }
}

static void print_lines(struct out *out, const struct summary_view *view)
{
    if (view->summary->lines.count)
        prose_print_heading(out, view->has_colour,
                            view->summary->has_script_lines
                                ? "Hottest lines, each with the library code that it calls"
                                : "Hottest lines");
    vec_each (hot, &view->summary->lines) {
        AUTO_FREE char *place = xasprintf(
            "%s:%u", function_file_label(function_at(view, hot->function), hot->file), hot->line);
        buffer_printf(&out->text, " %5.1f%%  ", hot->percent);
        size_t used = INDENT + printable_put_short(&out->text, place, view->width / 2) + 5;
        buffer_text(&out->text, hot->text ? "  " : "  in ");
        if (hot->text)
            printable_put_short(&out->text, hot->text, view->width - used);
        else
            brief_name_put(&out->text, function_at(view, hot->function)->name, view->width - used);
        out_newline(out);
    }
}

static void print_trust(struct out *out, const struct summary_view *view)
{
    const struct tally *tally = view->tally;
    u64 samples = view->summary->total.samples;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "%" PRIu64 " samples of %s, %" PRIu64 " lost", samples,
                  view->recording->events.events.items[view->summary->event].name,
                  tally_lost(tally));
    tally_put_stack_shares(&text, tally);
    buffer_text(&text, samples < FEW_SAMPLES && !cause_shows_waits(view) &&
                               !view->summary->evidence.privileged
                           ? ". That is too few to trust: run it for longer, or raise -F."
                           : ".");
    out_newline(out);
    print_wrapped(out, view, buffer_as_text(&text));
    vec_each (caveat, view->caveats) {
        AUTO_FREE char *sentence = xasprintf("Warning: %s", *caveat);
        print_wrapped(out, view, sentence);
    }
}

static void print_next(struct out *out, const struct summary_view *view)
{
    AUTO_BUFFER command = {0};
    const char *purpose, *start;
    bool reads_recording;
    bound_advice(view->summary->bound, &purpose, &start, &reads_recording);
    buffer_text(&command, start);
    if (!reads_recording) {
        buffer_text(&command,
                    text_starts(view->recording->target ? view->recording->target : "", "process ")
                        ? " -p PID"
                        : " -- COMMAND");
    } else if (!text_equal(view->path, "perf.data")) {
        buffer_text(&command, " -i ");
        text_quote_command(&command, (char *const *)&view->path, 1);
    }
    buffer_printf(&out->text, "  Next, %s: ", purpose);
    printable_put(&out->text, buffer_as_text(&command));
    out_newline(out);
}

void summary_print_text(struct out *out, const struct summary_view *view)
{
    print_title(out, view);
    print_verdict(out, view);
    print_times(out, view);
    print_cores(out, view);
    print_runtime(out, view);
    cause_print_tables(out, view);
    print_contrasts(out, view);
    print_processes(out, view);
    if (!cause_shows_waits(view) || view->summary->total.samples >= FEW_SAMPLES)
        print_functions(out, view);
    if (!cause_shows_waits(view))
        print_lines(out, view);
    print_trust(out, view);
    if (view->tally->samples && !view->summary->evidence.privileged)
        print_next(out, view);
}

static void put_times(struct json *json, const struct recording *recording)
{
    static const struct {
        enum fact fact;
        const char *name;
    } times[] = {{FACT_WALL_TIME, "wall_seconds"},
                 {FACT_USER_TIME, "user_seconds"},
                 {FACT_KERNEL_TIME, "kernel_seconds"},
                 {FACT_RUNNABLE_TIME, "runnable_seconds"},
                 {FACT_ALL_BLOCKED_TIME, "all_blocked_seconds"}};
    array_each (time, times) {
        if (recording_knows(recording, time->fact))
            json_number(json, time->name, ns_to_seconds(recording->facts[time->fact]), 6);
        else
            json_string(json, time->name, NULL);
    }
}

static void put_function(struct json *json, const struct summary_view *view,
                         const struct hot_function *hot)
{
    const struct function *function = function_at(view, hot->function);
    json_open(json, NULL, '{');
    json_number(json, "self", hot->percent, 4);
    json_string(json, "symbol", function->name);
    json_string(json, "dso", function->key.dso);
    json_number(json, "path_percent", hot->path_percent, 4);
    json_open(json, "callers", '[');
    vec_each (caller, &hot->callers)
        json_string(json, NULL, function_at(view, *caller)->name);
    json_close(json, ']');
    json_close(json, '}');
}

void summary_put_verdict(struct json *json, const struct summary_view *view)
{
    json_string(json, "target", view->recording->target);
    AUTO_FREE char *explanation = explain(view);
    json_string(json, "verdict", bound_name(view->summary->bound));
    json_string(json, "explanation", explanation);
    put_times(json, view->recording);
    core_shares_put_json(json, &view->summary->cores, true);
    if (view->summary->runtime.is_known) {
        json_open(json, "runtime", '{');
        json_number(json, "collector_percent", view->summary->runtime.collector, 4);
        json_number(json, "compiler_percent", view->summary->runtime.compiler, 4);
        json_close(json, '}');
    }
}

void summary_print_json(struct json *json, const struct summary_view *view)
{
    json_open(json, NULL, '{');
    summary_put_verdict(json, view);
    json_string(json, "event", view->recording->events.events.items[view->summary->event].name);
    json_integer(json, "samples", view->summary->total.samples);
    json_open(json, "functions", '[');
    vec_each (hot, &view->summary->functions)
        put_function(json, view, hot);
    json_close(json, ']');
    json_open(json, "lines", '[');
    vec_each (hot, &view->summary->lines) {
        json_open(json, NULL, '{');
        json_number(json, "self", hot->percent, 4);
        json_string(json, "file", hot->file);
        json_integer(json, "line", hot->line);
        json_string(json, "symbol", function_at(view, hot->function)->name);
        json_string(json, "text", hot->text);
        json_close(json, '}');
    }
    json_close(json, ']');
    cause_print_json(json, view);
    bursts_print_json(json, view);
    put_processes(json, view->summary);
    books_print_json(json, &view->recording->books);
    quality_print_json(json, view->tally, view->caveats);
    json_close(json, '}');
}
