#include "view/text/trace_printer.h"

#include <stdio.h>
#include <unistd.h>

#define MERGED_NAME "total"

/* Where the next line goes: `aside` if lines are held. */
static struct out *begin_line(struct trace_printer *printer, struct out *aside)
{
    *aside = (struct out){.fd = OUT_IN_MEMORY};
    printer->printed += !printer->holds_lines;
    return printer->holds_lines ? aside : &printer->out;
}

static void end_line(struct trace_printer *printer, struct out *aside, u64 time)
{
    if (printer->holds_lines)
        vec_push(&printer->held,
                 (struct held_line){time, printer->heard++, buffer_as_text(&aside->text)});
}

static void print_call(void *context, const struct finished_call *call)
{
    struct trace_printer *printer = context;
    const struct trace_choice *choice = printer->choice;
    bool has_failed = call->has_returned && result_is_error(call->result);
    if ((choice->least_duration &&
         (!call->has_returned || call->duration < choice->least_duration)) ||
        (choice->only_failures && !has_failed) || call->stack.count < choice->least_stack ||
        trace_printer_is_full(printer))
        return;
    struct out aside, *out = begin_line(printer, &aside);
    (choice->as_json ? call_print_json : call_print_text)(out, call, &printer->style);
    end_line(printer, &aside, call->entry.time + (call->has_returned ? call->duration : 0));
}

static void note_start(struct trace_printer *printer, u64 time)
{
    if (!printer->style.start && !printer->choice->shows_clock)
        printer->style.start = time;
}

static void add_call(void *context, const struct syscall_event *event)
{
    struct trace_printer *printer = context;
    note_start(printer, event->time);
    if (!trace_printer_is_full(printer))
        syscall_log_add(&printer->log, event);
}

static void count_sample(struct trace_printer *printer, const struct traced_sample *sample)
{
    bool is_merged = printer->choice->merges_threads;
    struct sample_total *total = table_get(&printer->samples, is_merged ? 0 : sample->tid);
    snprintf(total->comm, COMM_SIZE, "%s", is_merged ? MERGED_NAME : sample->comm);
    total->all++;
    total->major_faults += sample->kind == TRACED_MAJOR_FAULT;
    total->minor_faults += sample->kind == TRACED_MINOR_FAULT;
}

static void add_sample(void *context, const struct traced_sample *sample)
{
    struct trace_printer *printer = context;
    u64 depth = 0;
    note_start(printer, sample->time);
    if (trace_printer_is_full(printer) ||
        !trace_filter_accepts(printer->log.filter, sample->time, sample->pid, sample->tid,
                              sample->cpu))
        return;
    count_sample(printer, sample);
    while (sample->stack && sample->stack[depth])
        depth++;
    if (printer->choice->only_summary || depth < printer->choice->least_stack)
        return;
    struct out aside, *out = begin_line(printer, &aside);
    (printer->choice->as_json ? traced_print_json : traced_print_text)(out, sample,
                                                                       &printer->style);
    end_line(printer, &aside, sample->time);
}

void trace_printer_init(struct trace_printer *printer, const struct trace_choice *choice,
                        const struct trace_style *style, const struct arch *arch, const bool *shown,
                        const struct trace_filter *filter)
{
    *printer = (struct trace_printer){.choice = choice, .style = *style, .out.fd = STDERR_FILENO};
    syscall_log_init(&printer->log, arch, shown, filter, choice->only_summary ? NULL : print_call,
                     printer);
}

void trace_printer_deinit(struct trace_printer *printer)
{
    vec_each (line, &printer->held)
        free(line->text);
    vec_deinit(&printer->held);
    table_deinit(&printer->samples);
    syscall_log_deinit(&printer->log);
}

struct trace_sink trace_printer_sink(struct trace_printer *printer)
{
    return (struct trace_sink){{add_call, printer}, add_sample};
}

static int compare_lines(const void *left, const void *right)
{
    const struct held_line *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

void trace_printer_release(struct trace_printer *printer, u64 time)
{
    size_t kept = 0;
    vec_sort(&printer->held, compare_lines);
    vec_each (line, &printer->held) {
        if (line->time > time) {
            printer->held.items[kept++] = *line;
            continue;
        }
        if (!trace_printer_is_full(printer)) {
            buffer_text(&printer->out.text, line->text);
            printer->printed++;
        }
        free(line->text);
    }
    printer->held.count = kept;
    out_flush(&printer->out);
}

static void print_summary(struct trace_printer *printer, syscall_totals *totals, u64 lost)
{
    const struct trace_choice *choice = printer->choice;
    vec_each (total, &printer->log.totals)
        vec_push(totals, *total);
    if (choice->merges_threads)
        syscall_log_merge_threads(&printer->log, totals, MERGED_NAME);
    struct trace_summary summary = {.arch = printer->log.arch,
                                    .totals = totals,
                                    .samples = printer->samples.items,
                                    .sample_count = printer->samples.count,
                                    .most_totals = choice->most_totals,
                                    .is_merged = choice->merges_threads,
                                    .with_errnos = choice->with_errnos,
                                    .errnos = printer->log.errnos.items,
                                    .errno_count = printer->log.errnos.count};
    struct json json;
    json_init(&json, &printer->out, JSON_ONE_LINE);
    if (choice->as_json) {
        json_open(&json, NULL, '{');
        json_integer(&json, "lost", lost);
    }
    totals_print(&printer->out, choice->as_json ? &json : NULL, &summary);
    if (choice->as_json)
        json_close(&json, '}');
}

void trace_printer_finish(struct trace_printer *printer, syscall_totals *totals, u64 lost)
{
    syscall_log_finish(&printer->log);
    trace_printer_release(printer, UINT64_MAX);
    if (totals && (printer->choice->only_summary || printer->choice->with_summary))
        print_summary(printer, totals, lost);
}
