#include "view/text/script.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "event/chain.h"
#include "event/data_source.h"
#include "event/hybrid/parts.h"
#include "event/trace_formats.h"

#define PLACE_FIELDS (FIELD_IP | FIELD_SYMBOL | FIELD_DSO | FIELD_SOURCE_LINE)
#define COMM_WIDTH 16

static void put_symbol(buffer *line, const struct function *function, bool with_offset, u64 offset)
{
    if (function->key.kind == FUNCTION_UNKNOWN) {
        buffer_text(line, "[unknown]");
        return;
    }
    printable_put(line, function->name);
    if (with_offset && !function_is_interpreted(function)) {
        buffer_text(line, "+0x");
        buffer_number(line, offset, 16, 0, 0);
    }
}

static void put_dso(buffer *line, const struct module *module)
{
    buffer_u8(line, '(');
    printable_put(line, module ? module->path : "[unknown]");
    buffer_u8(line, ')');
}

/* All that follows the address. */
static void put_frame(buffer *line, const struct script_printer *printer,
                      const struct frame_text *text, u32 frame, u64 symbol_offset)
{
    const struct function *function = symbolizer_function(printer->symbolizer, frame);
    const struct named_frame *named = &printer->symbolizer->frames.items[frame];
    unsigned fields = text->key.fields;
    bool is_inlined = function->key.kind == FUNCTION_INLINED;
    bool is_tail_call = printer->locations->all.items[text->key.location].key.is_tail_call;
    if (fields & FIELD_SYMBOL) {
        buffer_u8(line, ' ');
        put_symbol(line, function, fields & FIELD_SYMBOL_OFFSET,
                   symbol_offset + text->key.is_return);
    }
    if ((fields & FIELD_DSO) && !is_inlined) {
        buffer_u8(line, ' ');
        put_dso(line, printer->locations->all.items[text->key.location].module);
        if (function_is_script(function) && named->line) {
            line->count--;
            buffer_printf(line, ":%u)", named->line);
        }
        /* Inside the brackets, where parsers still find the frame's name and its module. */
        line->count -= is_tail_call;
        buffer_text(line, is_tail_call ? " [tail call])" : "");
    }
    if (fields & FIELD_SOURCE_LINE) {
        buffer_text(line, "\n  ");
        printable_put(line, named->file ? path_base(named->file) : "??");
        buffer_printf(line, ":%u", named->line);
    }
    buffer_text(line, is_inlined                              ? " (inlined)"
                      : is_tail_call && !(fields & FIELD_DSO) ? " (tail call)"
                                                              : "");
}

static void compose(struct script_printer *printer, struct frame_text *text)
{
    struct location_names names = symbolizer_name(printer->symbolizer, text->key.location);
    buffer *line = &printer->texts;
    text->start = line->count;
    if (!text->key.in_stack)
        put_frame(line, printer, text, names_own_frame(names), names.symbol_offset);
    for (; text->key.in_stack && text->lines < names.count; text->lines++) {
        buffer_u8(line, '\t');
        if (text->key.fields & FIELD_IP)
            buffer_number(line,
                          printer->locations->all.items[text->key.location].key.offset +
                              text->key.is_return,
                          16, 16, ' ');
        put_frame(line, printer, text, names.first + text->lines, names.symbol_offset);
        buffer_u8(line, '\n');
    }
    text->size = line->count - text->start;
}

static const struct frame_text *text_of(struct script_printer *printer, struct stack_frame frame,
                                        unsigned fields, bool in_stack)
{
    struct frame_text wanted = {.key = {frame.location, fields, frame.is_return, in_stack}};
    bool is_new;
    struct frame_text *text = table_add(&printer->known, wanted.key, &is_new);
    if (is_new)
        compose(printer, text);
    return text;
}

/* The size of the first `frames` of a text. Each starts with a tab, which no name holds. */
static size_t size_of_frames(const u8 *text, size_t size, u64 frames)
{
    for (size_t at = 0; at < size; at++)
        if (text[at] == '\t' && !frames--)
            return at;
    return size;
}

static void print_stack(struct script_printer *printer, const struct record *record,
                        unsigned fields)
{
    buffer *line = &printer->out->text;
    u64 left = printer->style->max_stack ? printer->style->max_stack : UINT64_MAX;
    buffer_u8(line, '\n');
    for (size_t i = 0; i < printer->frames.count && left; i++) {
        const struct frame_text *text = text_of(printer, printer->frames.items[i], fields, true);
        const u8 *bytes = printer->texts.items + text->start;
        buffer_put(line, bytes,
                   text->lines <= left ? text->size : size_of_frames(bytes, text->size, left));
        left -= MIN(left, text->lines);
    }
    if (left && walk_is_cut(record->sample.walk_end) && (fields & FIELD_SYMBOL))
        buffer_printf(line, "\t%s [cut]%s\n", fields & FIELD_IP ? "               0" : "",
                      fields & FIELD_DSO ? " ([unknown])" : "");
}

static void put_branch_end(struct script_printer *printer, const struct thread *thread,
                           const struct record *record, unsigned fields, u64 address)
{
    buffer *line = &printer->out->text;
    u32 location = locations_find(printer->locations, thread, address_cpu_mode(address), address,
                                  record->time);
    if (fields & FIELD_BRANCHES) {
        buffer_printf(line, "0x%" PRIx64, address);
    } else {
        struct location_names names = symbolizer_name(printer->symbolizer, location);
        put_symbol(line, symbolizer_function(printer->symbolizer, names_own_frame(names)), true,
                   names.symbol_offset);
    }
    if (fields & FIELD_DSO)
        put_dso(line, printer->locations->all.items[location].module);
    buffer_u8(line, '/');
}

static void print_branches(struct script_printer *printer, const struct thread *thread,
                           const struct record *record, unsigned fields)
{
    static const char *const types[16] = {
        "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",   "SYSCALL",
        "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX", ""};
    for (size_t i = 0; i < record->sample.branches.count / BRANCH_WORDS; i++) {
        struct branch branch = sample_branch(&record->sample, i);
        buffer_text(&printer->out->text, fields & FIELD_BRANCHES ? " " : "");
        put_branch_end(printer, thread, record, fields, branch.from);
        put_branch_end(printer, thread, record, fields, branch.to);
        buffer_printf(&printer->out->text, "%c/%c/%c/%u/%s ",
                      branch.mispredicted ? 'M'
                      : branch.predicted  ? 'P'
                                          : '-',
                      branch.in_transaction ? 'X' : '-', branch.aborted ? 'A' : '-', branch.cycles,
                      types[branch.type]);
    }
}

static void put_figure(buffer *line, u64 value, size_t width, char fill, const char *after)
{
    buffer_number(line, value, 10, width, fill);
    buffer_text(line, after);
}

static void print_who_and_when(struct script_printer *printer, const struct thread *thread,
                               const struct record *record, unsigned fields, bool has_stack)
{
    buffer *line = &printer->out->text;
    bool in_nanoseconds = printer->style->shows_nanoseconds;
    if (fields & FIELD_COMM) {
        printable_put_padded(line, thread->comm, has_stack ? 0 : COMM_WIDTH);
        buffer_u8(line, ' ');
    }
    if ((fields & FIELD_PID) && (fields & FIELD_TID))
        buffer_printf(line, "%5d/%-5d ", record->pid, record->tid);
    else if (fields & (FIELD_PID | FIELD_TID))
        buffer_printf(line, "%5d ", fields & FIELD_PID ? record->pid : record->tid);
    if (fields & FIELD_CPU) {
        buffer_u8(line, '[');
        put_figure(line, (u32)record->cpu, 3, '0', "] ");
    }
    if (fields & FIELD_TIME) {
        put_figure(line, record->time / SECOND, 5, ' ', ".");
        put_figure(line, record->time % SECOND / (in_nanoseconds ? 1 : MICROSECOND),
                   in_nanoseconds ? 9 : 6, '0', ": ");
    }
    if (fields & FIELD_PERIOD)
        put_figure(line, record->sample.period, 10, ' ', " ");
    if (fields & FIELD_EVENT) {
        printable_put_padded(line,
                             event_recorded_name(&printer->events->events.items[record->event]),
                             printer->event_width);
        buffer_text(line, ": ");
    }
}

static void print_trace(struct script_printer *printer, const struct perf_event_attr *attr,
                        const struct sample *sample)
{
    buffer *text = &printer->trace;
    if (!printer->formats)
        printer->formats = trace_formats_create(printer->tracing_data);
    text->count = 0;
    if (!trace_formats_print(printer->formats, attr, sample, text))
        buffer_text(text, "[no format]");
    while (text->count && *vec_last(text) == '\n')
        text->count--;
    printable_put(&printer->out->text, buffer_as_text(text));
}

static void print_data(buffer *line, const struct perf_event_attr *attr,
                       const struct sample *sample, unsigned fields)
{
    if (fields & FIELD_ADDRESS)
        buffer_printf(line, "%16" PRIx64, sample->address);
    if (fields & FIELD_DATA_SOURCE) {
        buffer_printf(line, "%16" PRIx64 " ", sample->data_source);
        data_source_put_all(line, sample->data_source);
    }
    if (fields & FIELD_WEIGHT)
        buffer_printf(line, "%16" PRIu64, sample_latency(attr, sample));
}

void script_print(struct script_printer *printer, const struct thread *thread,
                  const struct record *record, u32 location)
{
    const struct perf_event_attr *attr = &printer->events->events.items[record->event].attr;
    unsigned fields = field_choice_apply(&printer->style->fields, attr);
    bool has_stack = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !printer->style->hides_stacks &&
                     (fields & PLACE_FIELDS);
    buffer *line = &printer->out->text;
    if (!printer->event_width)
        vec_each (event, &printer->events->events)
            printer->event_width =
                MAX(printer->event_width, (int)printable_width(event_recorded_name(event)));
    print_who_and_when(printer, thread, record, fields, has_stack);
    if ((fields & FIELD_TRACE) && attr->type == PERF_TYPE_TRACEPOINT && record->sample.raw)
        print_trace(printer, attr, &record->sample);
    print_data(line, attr, &record->sample, fields);
    if (has_stack) {
        locations_of_stack(printer->locations, thread, attr, record, &printer->frames);
        if (!printer->frames.count)
            vec_push(&printer->frames, (struct stack_frame){location, false});
        print_stack(printer, record, fields);
    } else if (fields & PLACE_FIELDS) {
        if (fields & FIELD_IP)
            buffer_printf(line, " %16" PRIx64, record->sample.ip);
        const struct frame_text *text =
            text_of(printer, (struct stack_frame){location, false}, fields, false);
        if (text->size)
            buffer_put(line, printer->texts.items + text->start, text->size);
    }
    if (fields & (FIELD_BRANCHES | FIELD_BRANCH_SYMBOLS))
        print_branches(printer, thread, record, fields);
    out_newline(printer->out);
}

void script_printer_init(struct script_printer *printer, struct script_setup setup)
{
    *printer = (struct script_printer){.out = setup.out,
                                       .style = setup.style,
                                       .events = setup.events,
                                       .locations = setup.locations,
                                       .symbolizer = setup.symbolizer,
                                       .tracing_data = setup.tracing_data};
}

void script_printer_deinit(struct script_printer *printer)
{
    vec_deinit(&printer->frames);
    table_deinit(&printer->known);
    buffer_deinit(&printer->texts);
    buffer_deinit(&printer->trace);
    trace_formats_destroy(printer->formats);
}
