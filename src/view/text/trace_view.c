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

void call_print_text(struct out *out, const struct finished_call *call, u64 start)
{
    buffer *line = &out->text;
    size_t first = line->count;
    AUTO_BUFFER name = {0}, value = {0};
    bool is_path;
    buffer_printf(line, "%10.3f (", milliseconds(call->entry.time - MIN(call->entry.time, start)));
    if (call->has_returned)
        buffer_printf(line, "%6.3f ms", milliseconds(call->duration));
    buffer_printf(line, "%*s): ", call->has_returned ? 0 : 9, "");
    printable_put(line, call->entry.comm);
    buffer_printf(line, "/%d ", call->entry.tid);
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
    vec_each (frame, &call->stack) {
        buffer_fill(line, ' ', STACK_INDENT);
        printable_put(line, *frame);
        out_newline(out);
    }
}

void call_print_json(struct out *out, const struct finished_call *call, u64 start)
{
    struct json json;
    json_init(&json, out, JSON_ONE_LINE);
    AUTO_BUFFER name = {0}, value = {0};
    bool is_path;
    put_name(&name, call->call, call->entry.number);
    json_open(&json, NULL, '{');
    json_integer(&json, "time_ns", call->entry.time - MIN(call->entry.time, start));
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
    json_open(&json, "stack", '[');
    vec_each (frame, &call->stack)
        json_string(&json, NULL, *frame);
    json_close(&json, ']');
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

static void print_thread_heading(struct out *out, const syscall_totals *totals,
                                 const struct syscall_total *first)
{
    const struct syscall_total *busiest = first;
    u64 own = 0, all = 0;
    vec_each (total, totals) {
        all += total->calls;
        own += total->key.tid == first->key.tid ? total->calls : 0;
        busiest =
            total->key.tid == first->key.tid && total->calls > busiest->calls ? total : busiest;
    }
    AUTO_FREE char *comm = xstrndup(busiest->comm, COMM_SIZE);
    buffer_text(&out->text, "\n ");
    printable_put(&out->text, comm);
    out_line(
        out,
        " (%d), %" PRIu64 " events, %.1f%%\n\n"
        "   syscall            calls  errors  total       min       avg       max       stddev\n"
        "                                     (msec)    (msec)    (msec)    (msec)        (%%)\n"
        "   --------------- --------  ------ -------- --------- --------- ---------     ------",
        first->key.tid, 2 * own, percent_of(own, all));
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

void totals_print(struct out *out, struct json *json, const struct arch *arch,
                  syscall_totals *totals)
{
    static const struct sheet_column columns[] = {
        {NULL, "syscall", SHEET_TEXT}, {NULL, "comm", SHEET_TEXT},
        {NULL, "tid", SHEET_COUNT},    {NULL, "calls", SHEET_COUNT},
        {NULL, "errors", SHEET_COUNT}, {NULL, "total_ns", SHEET_TIME},
        {NULL, "min_ns", SHEET_TIME},  {NULL, "mean_ns", SHEET_TIME},
        {NULL, "max_ns", SHEET_TIME},  {0}};
    struct sheet sheet;
    sheet_init(&sheet, columns);
    AUTO_BUFFER name = {0};
    vec_sort(totals, compare_totals);
    if (!json)
        out_line(out, "\n Summary of events:");
    vec_each (total, totals) {
        name.count = 0;
        put_name(&name, syscall_by_number(arch, total->key.number), total->key.number);
        if (json) {
            add_total(&sheet, total, buffer_as_text(&name));
            continue;
        }
        if (total == totals->items || total[-1].key.tid != total->key.tid)
            print_thread_heading(out, totals, total);
        out_line(out, "   %-15s %8" PRIu64 " %6" PRIu64 " %9.3f %9.3f %9.3f %9.3f %9.2f%%",
                 buffer_as_text(&name), total->calls, total->errors, milliseconds(total->total),
                 milliseconds(total->shortest), milliseconds(total->total) / (double)total->calls,
                 milliseconds(total->longest), spread_of(total));
    }
    sheet_finish(&sheet, out, json, "", "syscalls");
}
