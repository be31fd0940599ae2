#include "view/report/columns.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "view/names.h"

#define THREAD_NUMBER_WIDTH 7

static const struct figure_column figure_columns[FIGURE_KINDS] = {
    [FIGURE_SELF] = {"Overhead", "self", FIGURE_SELF, 8, true},
    [FIGURE_CHILDREN] = {"Children", "children", FIGURE_CHILDREN, 8, true},
    [FIGURE_KERNEL] = {"sys", "self_kernel", FIGURE_KERNEL, 8, true},
    [FIGURE_USER] = {"usr", "self_user", FIGURE_USER, 8, true},
    [FIGURE_GUEST_KERNEL] = {"guest sys", "self_guest_kernel", FIGURE_GUEST_KERNEL, 9, true},
    [FIGURE_GUEST_USER] = {"guest usr", "self_guest_user", FIGURE_GUEST_USER, 9, true},
    [FIGURE_SAMPLES] = {"Samples", "samples", FIGURE_SAMPLES, 12, false},
    [FIGURE_PERIOD] = {"Period", "period", FIGURE_PERIOD, 12, false},
    [FIGURE_LATENCY] = {"Latency", "latency", FIGURE_LATENCY, 8, true},
    [FIGURE_LATENCY_CHILDREN] = {"Latency", "latency_children", FIGURE_LATENCY_CHILDREN, 8, true},
    [FIGURE_MISPREDICTED] = {"Mispredicted", "mispredicted", FIGURE_MISPREDICTED, 12, true},
};

static const struct figure_column beside_children = {"Self", "self", FIGURE_SELF, 8, true};

static void add_usual_figures(struct field_list *fields, const struct report_style *style,
                              const struct report_options *options)
{
    bool leads = options->latency_leads, follows = options->with_latency && !leads;
    const struct {
        enum figure figure;
        bool is_shown;
    } usual[] = {
        {FIGURE_LATENCY_CHILDREN, options->with_children && leads},
        {FIGURE_CHILDREN, options->with_children},
        {FIGURE_LATENCY_CHILDREN, options->with_children && follows},
        {FIGURE_LATENCY, leads},
        {FIGURE_SELF, true},
        {FIGURE_LATENCY, follows},
        {FIGURE_KERNEL, style->shows_modes},
        {FIGURE_USER, style->shows_modes},
        {FIGURE_SAMPLES, style->shows_samples},
        {FIGURE_PERIOD, style->shows_period},
        {FIGURE_MISPREDICTED, options->of_branches && !style->as_perf},
    };
    array_each (each, usual)
        if (each->is_shown)
            field_list_add(fields, (struct field){NULL, each->figure});
}

struct report_columns report_columns_of(const struct report_style *style,
                                        const struct report_options *options)
{
    struct field_list fields = {0};
    struct report_columns columns = {0};
    bool has_self = options->with_children && !style->replaces_figures;
    if (!style->replaces_figures)
        add_usual_figures(&fields, style, options);
    field_list_add_all(&fields, &style->fields);
    field_list_add_all(&fields, &options->order.named);
    for (const struct field *field = fields.items; field < fields.items + fields.count; field++) {
        const struct figure_column *figure = field->key ? NULL
                                             : field->figure == FIGURE_SELF && has_self
                                                 ? &beside_children
                                                 : &figure_columns[field->figure];
        if (!field_list_has(&style->hidden, *field))
            columns.items[columns.count++] = (struct report_column){figure, field->key};
    }
    return columns;
}

double figure_percent(const struct figure_column *column, const struct report *report,
                      const struct report_row *row)
{
    enum figure figure = column->figure;
    u64 whole = figure == FIGURE_MISPREDICTED ? row_figure(row, FIGURE_PERIOD)
                : figure == FIGURE_LATENCY || figure == FIGURE_LATENCY_CHILDREN
                    ? report->total_cost.latency
                    : report->total_cost.period;
    return percent_of(row_figure(row, figure), whole);
}

static char mode_mark(const struct function *function)
{
    static const char marks[] = "?k.Hgu??"; /* by PERF_RECORD_MISC_ mode */
    return marks[function->key.cpu_mode & PERF_RECORD_MISC_CPUMODE_MASK];
}

/* Where its name is from, in perf's letters. */
static char origin_mark(const struct function *function)
{
    if (!function->module || !function_has_name(function))
        return '!';
    return function_is_kernel(function)               ? 'k'
           : function->module->key.kind == MODULE_JIT ? 'j'
                                                      : 'd';
}

static void put_function(buffer *line, const struct report_style *style,
                         const struct function *function)
{
    if (style->is_verbose)
        buffer_printf(line, "%-#18" PRIx64 " %c ", function->key.start, origin_mark(function));
    buffer_printf(line, "[%c] ", mode_mark(function));
    function_name_put(line, function, style->name_width);
}

static void put_time(buffer *line, const struct report_style *style, i64 time)
{
    if (time < 0)
        buffer_u8(line, '-');
    else
        buffer_printf(line, "%" PRIu64 ".%0*" PRIu64, (u64)time / SECOND,
                      style->shows_nanoseconds ? 9 : 6,
                      (u64)time % SECOND / (style->shows_nanoseconds ? 1 : 1000));
}

static void put_line(buffer *line, const struct report_style *style, struct cell cell)
{
    if (cell.function)
        function_name_put(line, cell.function, style->name_width);
    else if (!cell.text)
        buffer_text(line, "[unknown]");
    else
        printable_put(line, style->shows_full_paths ? cell.text : path_base(cell.text));
    if (!cell.function && cell.identity[1])
        buffer_printf(line, ":%" PRId64, cell.number);
}

static void put_text(buffer *line, const struct report_style *style, const struct sort_key *key,
                     const struct subject *subject)
{
    const char *text = sort_key_value(key, subject).text;
    const struct module *module =
        style->is_verbose && text_equal(key->name, "dso")
            ? symbolizer_function(subject->symbolizer, subject->frame)->module
            : NULL;
    if (text && text == subject->context->key.cmdline)
        printable_put_short(line, text, style->name_width);
    else
        printable_put(line, module && *module->path == '/' ? module->path
                            : text                         ? text
                                                           : "[unknown]");
}

void report_cell_put(buffer *line, const struct report_style *style, const struct sort_key *key,
                     const struct subject *subject)
{
    struct cell cell = sort_key_value(key, subject);
    bool pads = !style->separator || style->as_perf;
    switch (key->type) {
    case CELL_NUMBER:
        buffer_printf(line,
                      cell.number < 0
                          ? (style->as_perf && key->scope != KEY_OF_BRANCH ? "-001" : "-")
                      : style->as_perf && key->scope == KEY_OF_BRANCH ? "%" PRId64
                                                                      : "%03" PRId64,
                      cell.number);
        break;
    case CELL_COUNT:
        buffer_printf(line, "%*" PRId64, pads ? (int)strlen(key->heading) : 0, cell.number);
        break;
    case CELL_TIME:
        put_time(line, style, cell.number);
        break;
    case CELL_FUNCTION:
        put_function(line, style, cell.function);
        break;
    case CELL_LINE:
        put_line(line, style, cell);
        break;
    case CELL_THREAD:
        buffer_printf(line, "%*" PRId64 ":", pads ? THREAD_NUMBER_WIDTH : 0, cell.number);
        put_text(line, style, key, subject);
        break;
    case CELL_TEXT:
        put_text(line, style, key, subject);
        break;
    }
}

void cell_mask_separator(char *text, const char *separator)
{
    for (char *at = text; separator && (at = strstr(at, separator)); at += strlen(separator))
        memset(at, *separator == '.' ? '_' : '.', strlen(separator));
}
