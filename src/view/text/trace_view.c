#include "view/text/trace_view.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"
#include "view/sheet.h"
#include "view/text/syscall_flags.h"

#define RESULT_COLUMN 100
#define STACK_INDENT 39

static double milliseconds(u64 ns)
{
    return (double)ns / (double)MILLISECOND;
}

static void put_name(buffer *line, const struct syscall *call, u32 number)
{
    if (call || number == SYSCALL_OF_32_BIT_CODE)
        buffer_text(line, call ? call->name : "[32-bit call]");
    else
        buffer_printf(line, "syscall_%u", number);
}

/* Not yet made printable. Returns whether it is a path. */
static bool put_value(buffer *line, const struct finished_call *call, unsigned index, char type)
{
    u64 value = call->entry.arguments[index];
    unsigned places[SYSCALL_PATHS];
    syscall_find_paths(type == 'P' ? call->call : NULL, places);
    const char *path = type == 'P' ? call->entry.paths[places[0] != index] : NULL;
    if (path)
        buffer_printf(line, "%s%s", path, strlen(path) == SYSCALL_PATH_SIZE - 1 ? "..." : "");
    else if (type == 'F' && (i32)value == AT_FDCWD)
        buffer_text(line, "CWD");
    else if (type == 'F' && call->files[index])
        buffer_printf(line, "%d<%s>", (i32)value, call->files[index]);
    else if (type == 'F' || type == 'i' || type == 'd')
        buffer_printf(line, "%" PRId64, type == 'd' ? (i64)value : (i32)value);
    else if (!syscall_flags_put(line, type, value))
        buffer_printf(line,
                      type == 'u'   ? "%" PRIu64
                      : type == 'm' ? "%#" PRIo64
                                    : "%#" PRIx64,
                      value);
    return path;
}

/* Returns false past the last. Sets `name` and `value`, which are not yet printable. */
static bool describe_argument(const struct finished_call *call, unsigned index, buffer *name,
                              buffer *value, bool *is_path)
{
    const char *own = "";
    char type =
        call->call && call->call->arguments ? syscall_argument(call->call, index, &own) : 'x';
    if (!type || index == SYSCALL_ARGUMENTS)
        return false;
    name->count = value->count = 0;
    if (*own)
        buffer_put(name, own, strcspn(own, ":"));
    else
        buffer_printf(name, "arg%u", index);
    *is_path = put_value(value, call, index, type);
    return true;
}

static void put_result(buffer *line, const struct finished_call *call)
{
    const char *name = call->call ? call->call->name : "", *error = errno_name((int)-call->result);
    if (!call->has_returned)
        buffer_u8(line, '?');
    else if (result_is_error(call->result) && error)
        buffer_printf(line, "-1 %s (%s)", error,
                      strerrordesc_np((int)-call->result) ? strerrordesc_np((int)-call->result)
                                                          : "to be restarted");
    else if (text_equal(name, "mmap") || text_equal(name, "brk") || text_equal(name, "mremap"))
        buffer_printf(line, "%#" PRIx64, (u64)call->result);
    else
        buffer_printf(line, "%" PRId64, call->result);
}

static u64 time_of(u64 time, const struct trace_style *style)
{
    return time - MIN(time, style->start);
}

/* `duration` is NULL if it has none. */
static void put_head(buffer *line, const struct trace_style *style, u64 time, const u64 *duration,
                     const char *comm, i32 tid)
{
    buffer_printf(line, "%10.3f ", milliseconds(time_of(time, style)));
    if (duration)
        buffer_printf(line, "(%6.3f ms): ", milliseconds(*duration));
    else if (!style->has_no_calls)
        buffer_text(line, "(         ): ");
    if (style->hides_thread)
        return;
    printable_put(line, style->hides_comm ? "" : comm);
    buffer_printf(line, "%s%d ", style->hides_comm ? "" : "/", tid);
}

static size_t count_frames(const char *const *frames, size_t most, const struct trace_style *style)
{
    size_t count = 0;
    while (frames && count < most && (!style->most_frames || count < style->most_frames) &&
           frames[count])
        count++;
    return count;
}

static void print_stack(struct out *out, const char *const *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_fill(&out->text, ' ', STACK_INDENT);
        printable_put(&out->text, frames[i]);
        out_newline(out);
    }
}

static void print_stack_json(struct json *json, const char *const *frames, size_t count)
{
    json_open(json, "stack", '[');
    for (size_t i = 0; i < count; i++)
        json_string(json, NULL, frames[i]);
    json_close(json, ']');
}

void call_print_text(struct out *out, const struct finished_call *call,
                     const struct trace_style *style)
{
    buffer *line = &out->text;
    size_t first = line->count;
    AUTO_BUFFER name = {0}, value = {0};
    bool is_path;
    put_head(line, style, call->entry.time, call->has_returned ? &call->duration : NULL,
             call->entry.comm, call->entry.tid);
    put_name(line, call->call, call->entry.number);
    buffer_u8(line, '(');
    for (unsigned i = 0; describe_argument(call, i, &name, &value, &is_path); i++) {
        buffer_printf(line, "%s%s: %s", i ? ", " : "", buffer_as_text(&name), is_path ? "\"" : "");
        printable_put(line, buffer_as_text(&value));
        buffer_text(line, is_path ? "\"" : "");
    }
    buffer_u8(line, ')');
    buffer_printf(line, "%*s = ", (int)(RESULT_COLUMN - MIN(line->count - first, RESULT_COLUMN)),
                  "");
    put_result(line, call);
    out_newline(out);
    print_stack(out, call->stack.items, count_frames(call->stack.items, call->stack.count, style));
}

void call_print_json(struct out *out, const struct finished_call *call,
                     const struct trace_style *style)
{
    struct json json;
    json_init(&json, out, JSON_ONE_LINE);
    AUTO_BUFFER name = {0}, value = {0};
    bool is_path;
    put_name(&name, call->call, call->entry.number);
    json_open(&json, NULL, '{');
    json_integer(&json, "time_ns", time_of(call->entry.time, style));
    json_string(&json, "comm", call->entry.comm);
    json_signed(&json, "tid", call->entry.tid);
    json_string(&json, "syscall", buffer_as_text(&name));
    json_open(&json, "arguments", '{');
    for (unsigned i = 0; describe_argument(call, i, &name, &value, &is_path); i++)
        json_string(&json, buffer_as_text(&name), buffer_as_text(&value));
    json_close(&json, '}');
    if (call->has_returned) {
        json_integer(&json, "duration_ns", call->duration);
        json_signed(&json, "result", result_is_error(call->result) ? -1 : call->result);
        json_string(&json, "error",
                    result_is_error(call->result) ? errno_name((int)-call->result) : NULL);
    }
    print_stack_json(&json, call->stack.items,
                     count_frames(call->stack.items, call->stack.count, style));
    json_close(&json, '}');
}

static void put_place(buffer *line, struct traced_place place, const char *joint)
{
    printable_put(line, place.name ? place.name : "");
    buffer_printf(line, "%s0x%" PRIx64, place.name ? joint : "", place.offset);
}

static const char *fault_name(const struct traced_sample *fault)
{
    return fault->kind == TRACED_MAJOR_FAULT ? "majfault" : "minfault";
}

void traced_print_text(struct out *out, const struct traced_sample *sample,
                       const struct trace_style *style)
{
    buffer *line = &out->text;
    bool is_fault = sample->kind != TRACED_TRACEPOINT;
    put_head(line, style, sample->time, is_fault ? &(u64){0} : NULL, sample->comm, sample->tid);
    if (is_fault) {
        buffer_printf(line, "%s [", fault_name(sample));
        put_place(line, sample->code, "+");
        buffer_text(line, "] => ");
        put_place(line, sample->data, "@");
        buffer_printf(line, " (%c%c)", sample->data.name ? 'd' : '?',
                      sample->is_in_kernel ? 'k' : '.');
    } else {
        printable_put(line, sample->event);
        buffer_u8(line, '(');
        printable_put(line, sample->fields);
        buffer_u8(line, ')');
    }
    out_newline(out);
    print_stack(out, sample->stack, count_frames(sample->stack, SIZE_MAX, style));
}

void traced_print_json(struct out *out, const struct traced_sample *sample,
                       const struct trace_style *style)
{
    struct json json;
    json_init(&json, out, JSON_ONE_LINE);
    json_open(&json, NULL, '{');
    json_integer(&json, "time_ns", time_of(sample->time, style));
    json_string(&json, "comm", sample->comm);
    json_signed(&json, "tid", sample->tid);
    json_string(&json, "event",
                sample->kind == TRACED_TRACEPOINT ? sample->event : fault_name(sample));
    if (sample->kind == TRACED_TRACEPOINT) {
        json_string(&json, "fields", sample->fields);
    } else {
        json_string(&json, "symbol", sample->code.name);
        json_string(&json, "file", sample->data.name);
        json_integer(&json, "offset", sample->data.offset);
    }
    print_stack_json(&json, sample->stack, count_frames(sample->stack, SIZE_MAX, style));
    json_close(&json, '}');
}

static int compare_totals(const void *left, const void *right)
{
    const struct syscall_total *a = left, *b = right;
    return a->key.tid != b->key.tid ? COMPARE(a->key.tid, b->key.tid) : COMPARE(b->total, a->total);
}

/* The standard error of the mean, as a percentage of it. */
static double spread_of(const struct syscall_total *total)
{
    double count = (double)total->calls, mean = (double)total->total / count;
    double variance = (double)total->squares * (double)BIT(2 * SQUARE_SHIFT) / count - mean * mean;
    return count > 1 && variance > 0 ? 100 * sqrt(variance / (count - 1)) / mean : 0;
}

static void print_thread_heading(struct out *out, const struct trace_summary *summary,
                                 const struct syscall_total *first)
{
    const struct syscall_total *busiest = first;
    struct sample_total samples = {0};
    u64 own = 0, all = 0;
    vec_each (total, summary->totals) {
        all += 2 * total->calls;
        own += total->key.tid == first->key.tid ? 2 * total->calls : 0;
        busiest =
            total->key.tid == first->key.tid && total->calls > busiest->calls ? total : busiest;
    }
    for (size_t i = 0; i < summary->sample_count; i++) {
        all += summary->samples[i].all;
        samples = summary->samples[i].key == first->key.tid ? summary->samples[i] : samples;
    }
    AUTO_FREE char *comm = xstrndup(busiest->comm, COMM_SIZE);
    buffer_text(&out->text, "\n ");
    printable_put(&out->text, comm);
    if (summary->is_merged)
        buffer_printf(&out->text, ", %" PRIu64 " events", all);
    else
        buffer_printf(&out->text, " (%d), %" PRIu64 " events, %.1f%%", first->key.tid,
                      own + samples.all, percent_of(own + samples.all, all));
    if (samples.major_faults)
        buffer_printf(&out->text, ", %" PRIu64 " majfaults", samples.major_faults);
    if (samples.minor_faults)
        buffer_printf(&out->text, ", %" PRIu64 " minfaults", samples.minor_faults);
    out_line(
        out,
        "\n\n"
        "   syscall            calls  errors  total       min       avg       max       stddev\n"
        "                                     (msec)    (msec)    (msec)    (msec)        (%%)\n"
        "   --------------- --------  ------ -------- --------- --------- ---------     ------");
}

/* `total` is one of the summary's, which are sorted. */
static bool is_shown(const struct trace_summary *summary, const struct syscall_total *total)
{
    u64 most = summary->most_totals;
    return total->calls && (!most || (u64)(total - summary->totals->items) < most ||
                            (total - most)->key.tid != total->key.tid);
}

static void add_total(struct sheet *sheet, const struct syscall_total *total, const char *name)
{
    AUTO_FREE char *comm = xstrndup(total->comm, COMM_SIZE);
    const u64 numbers[] = {(u64)total->key.tid, total->calls,    total->errors,
                           total->total,        total->shortest, total->total / total->calls,
                           total->longest};
    sheet_text(sheet, name);
    sheet_text(sheet, comm);
    array_each (number, numbers)
        sheet_number(sheet, (double)*number);
}

static int compare_errnos(const void *left, const void *right)
{
    const struct errno_total *a = left, *b = right;
    return COMPARE(a->key.error, b->key.error);
}

/* As lines under a total's own, or as rows of an array. */
static void print_errnos(struct out *out, struct json *json, const struct trace_summary *summary,
                         const struct syscall_total *total, const char *name)
{
    VEC(struct errno_total) own = {0};
    for (size_t i = 0; total->errors && i < summary->errno_count; i++)
        if (memcmp(&summary->errnos[i].key.call, &total->key, sizeof(total->key)) == 0)
            vec_push(&own, summary->errnos[i]);
    vec_sort(&own, compare_errnos);
    vec_each (failure, &own) {
        const char *known = errno_name((int)failure->key.error);
        AUTO_FREE char *error = known ? xstrdup(known) : xasprintf("%u", failure->key.error);
        if (!json) {
            out_line(out, "\t\t\t\t%s: %" PRIu64, error, failure->count);
            continue;
        }
        json_open(json, NULL, '{');
        json_string(json, "syscall", name);
        json_signed(json, "tid", total->key.tid);
        json_string(json, "error", error);
        json_integer(json, "count", failure->count);
        json_close(json, '}');
    }
    vec_deinit(&own);
}

static const char *name_of(buffer *name, const struct trace_summary *summary,
                           const struct syscall_total *total)
{
    name->count = 0;
    put_name(name, syscall_by_number(summary->arch, total->key.number), total->key.number);
    return buffer_as_text(name);
}

static void print_samples_json(struct json *json, const struct trace_summary *summary)
{
    json_open(json, "threads", '[');
    for (size_t i = 0; i < summary->sample_count; i++) {
        const struct sample_total *total = &summary->samples[i];
        json_open(json, NULL, '{');
        json_string(json, "comm", total->comm);
        json_signed(json, "tid", total->key);
        json_integer(json, "majfaults", total->major_faults);
        json_integer(json, "minfaults", total->minor_faults);
        json_integer(json, "tracepoints", total->all - total->major_faults - total->minor_faults);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_totals_json(struct out *out, struct json *json,
                              const struct trace_summary *summary)
{
    static const struct sheet_column columns[] = {
        {NULL, "syscall", SHEET_TEXT}, {NULL, "comm", SHEET_TEXT},
        {NULL, "tid", SHEET_COUNT},    {NULL, "calls", SHEET_COUNT},
        {NULL, "errors", SHEET_COUNT}, {NULL, "total_ns", SHEET_TIME},
        {NULL, "min_ns", SHEET_TIME},  {NULL, "mean_ns", SHEET_TIME},
        {NULL, "max_ns", SHEET_TIME},  {0}};
    struct sheet sheet;
    AUTO_BUFFER name = {0};
    sheet_init(&sheet, columns);
    vec_sort(summary->totals, compare_totals);
    vec_each (total, summary->totals)
        if (is_shown(summary, total))
            add_total(&sheet, total, name_of(&name, summary, total));
    sheet_finish(&sheet, out, json, "", "syscalls");
    if (summary->sample_count)
        print_samples_json(json, summary);
    if (!summary->with_errnos)
        return;
    json_open(json, "errnos", '[');
    vec_each (total, summary->totals)
        if (is_shown(summary, total))
            print_errnos(out, json, summary, total, name_of(&name, summary, total));
    json_close(json, ']');
}

void totals_print(struct out *out, struct json *json, const struct trace_summary *summary)
{
    syscall_totals *totals = summary->totals;
    AUTO_BUFFER name = {0};
    if (json) {
        print_totals_json(out, json, summary);
        return;
    }
    for (size_t i = 0; i < summary->sample_count;
         i++) { /* for the heading of one that made no call */
        vec_push(totals, (struct syscall_total){.key.tid = summary->samples[i].key});
        memcpy(vec_last(totals)->comm, summary->samples[i].comm, COMM_SIZE);
    }
    vec_sort(totals, compare_totals);
    out_line(out, "\n Summary of events:");
    vec_each (total, totals) {
        if (total == totals->items || total[-1].key.tid != total->key.tid)
            print_thread_heading(out, summary, total);
        if (!is_shown(summary, total))
            continue;
        out_line(out, "   %-15s %8" PRIu64 " %6" PRIu64 " %9.3f %9.3f %9.3f %9.3f %9.2f%%",
                 name_of(&name, summary, total), total->calls, total->errors,
                 milliseconds(total->total), milliseconds(total->shortest),
                 milliseconds(total->total) / (double)total->calls, milliseconds(total->longest),
                 spread_of(total));
        if (summary->with_errnos)
            print_errnos(out, NULL, summary, total, NULL);
    }
}
