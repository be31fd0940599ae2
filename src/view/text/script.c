#include "view/text/script.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "event/chain.h"
#include "event/data_source.h"
#include "event/hybrid/parts.h"
#include "event/trace_formats.h"
#include "formats/features.h"
#include "machine/data.h"
#include "view/records/record_text.h"
#include "view/records/sample_words.h"

#define PLACE_FIELDS (FIELD_IP | FIELD_SYMBOL | FIELD_DSO | FIELD_SOURCE_LINE)
#define BRANCH_FIELDS (FIELD_BRANCHES | FIELD_BRANCH_SYMBOLS | FIELD_BRANCH_OFFSETS)
#define TAIL_FIELDS (FIELD_PHYSICAL_ADDRESS | FIELD_DATA_PAGE | FIELD_CODE_PAGE)
#define COMM_WIDTH 16
#define NARROW_COMM_WIDTH 8
#define ID_WIDTH 5
#define MISC_WIDTH 6
#define FLAGS_WIDTH 24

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

static void put_dso(buffer *line, const struct script_printer *printer, u32 location,
                    bool with_offset, bool is_return)
{
    const struct location *place = &printer->locations->all.items[location];
    const struct module *module = place->module;
    const char *kernel_path = printer->style->kernel_path;
    buffer_u8(line, '(');
    printable_put(line, !module                                            ? "[unknown]"
                        : kernel_path && module->key.kind == MODULE_KERNEL ? kernel_path
                                                                           : module->path);
    if (module && with_offset && module->key.kind != MODULE_INTERPRETED)
        buffer_printf(line, "+0x%" PRIx64, place->key.offset + is_return);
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
        put_dso(line, printer, text->key.location, fields & FIELD_DSO_OFFSET, text->key.is_return);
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
        printable_put(line, !named->file                           ? "??"
                            : printer->style->shows_source_folders ? named->file
                                                                   : path_base(named->file));
        buffer_printf(line, ":%u", named->line);
    }
    buffer_text(line, is_inlined                              ? " (inlined)"
                      : is_tail_call && !(fields & FIELD_DSO) ? " (tail call)"
                                                              : "");
}

static void compose(struct script_printer *printer, struct frame_text *text)
{
    struct location_names names = symbolizer_name(printer->symbolizer, text->key.location);
    const struct sample_filter *last = &printer->style->last_frames;
    buffer *line = &printer->texts;
    text->start = line->count;
    if (!text->key.in_stack)
        put_frame(line, printer, text, names_own_frame(names), names.symbol_offset);
    for (; text->key.in_stack && text->lines < names.count && !text->is_last; text->lines++) {
        buffer_u8(line, '\t');
        if (text->key.fields & FIELD_IP)
            buffer_number(line,
                          printer->locations->all.items[text->key.location].key.offset +
                              text->key.is_return,
                          16, 16, ' ');
        put_frame(line, printer, text, names.first + text->lines, names.symbol_offset);
        buffer_u8(line, '\n');
        text->is_last =
            last->symbols.count &&
            filter_accepts_function(
                last, symbolizer_function(printer->symbolizer, names.first + text->lines));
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
        left -= text->is_last ? left : MIN(left, text->lines);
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
    } else if (!(fields & FIELD_BRANCH_SYMBOLS)) {
        buffer_printf(line, "0x%" PRIx64, printer->locations->all.items[location].key.offset);
    } else {
        struct location_names names = symbolizer_name(printer->symbolizer, location);
        put_symbol(line, symbolizer_function(printer->symbolizer, names_own_frame(names)), true,
                   names.symbol_offset);
    }
    if (fields & FIELD_DSO)
        put_dso(line, printer, location, fields & FIELD_DSO_OFFSET, false);
    buffer_u8(line, '/');
}

static void print_branches(struct script_printer *printer, const struct thread *thread,
                           const struct record *record, unsigned fields)
{
    for (size_t i = 0; i < record->sample.branches.count / BRANCH_WORDS; i++) {
        struct branch branch = sample_branch(&record->sample, i);
        buffer_text(&printer->out->text,
                    (fields & FIELD_BRANCHES) || !(fields & FIELD_BRANCH_SYMBOLS) ? " " : "");
        put_branch_end(printer, thread, record, fields, branch.from);
        put_branch_end(printer, thread, record, fields, branch.to);
        buffer_printf(&printer->out->text, "%c/%c/%c/%u/%s ",
                      branch.mispredicted ? 'M'
                      : branch.predicted  ? 'P'
                                          : '-',
                      branch.in_transaction ? 'X' : '-', branch.aborted ? 'A' : '-', branch.cycles,
                      branch_type_name(branch.type));
    }
}

static void put_figure(buffer *line, u64 value, size_t width, char fill, const char *after)
{
    buffer_number(line, value, 10, width, fill);
    buffer_text(line, after);
}

/* As "%5d/%-5d " or "%5d " would, but faster. */
static void put_ids(buffer *line, const struct record *record, unsigned fields)
{
    bool has_both = (fields & FIELD_PID) && (fields & FIELD_TID);
    i32 first = fields & FIELD_PID ? record->pid : record->tid;
    if (first < 0 || record->tid < 0) {
        buffer_printf(line, has_both ? "%5d/%-5d " : "%5d ", first, record->tid);
        return;
    }
    put_figure(line, (u32)first, ID_WIDTH, ' ', has_both ? "/" : " ");
    if (!has_both)
        return;
    size_t start = line->count;
    buffer_number(line, (u32)record->tid, 10, 0, 0);
    buffer_fill(line, ' ', ID_WIDTH + 1 - MIN(line->count - start, ID_WIDTH));
}

static void put_misc(buffer *line, const struct record *record)
{
    static const char *const modes[] = {"", "K", "U", "H", "G", "g", "", ""};
    bool is_marked = record->misc & PERF_RECORD_MISC_SWITCH_OUT; /* one bit serves all three */
    const char *mark = !is_marked                                           ? ""
                       : record_is_mmap(record)                             ? "M"
                       : record->type == PERF_RECORD_COMM                   ? "E"
                       : !record_is_switch(record)                          ? ""
                       : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp"
                                                                            : "S";
    const char *mode = modes[record_cpu_mode(record)];
    buffer_printf(line, "%s%-*s", mode, MISC_WIDTH - (int)strlen(mode), mark);
}

static void print_who(struct script_printer *printer, const char *comm, const struct record *record,
                      unsigned fields, bool has_stack)
{
    buffer *line = &printer->out->text;
    bool is_narrow = printer->style->is_narrow;
    if (fields & FIELD_COMM) {
        if (is_narrow && printable_width(comm) > NARROW_COMM_WIDTH)
            printable_put_window(line, comm, 0, NARROW_COMM_WIDTH);
        else
            printable_put_padded(line, comm,
                                 is_narrow   ? NARROW_COMM_WIDTH
                                 : has_stack ? 0
                                             : COMM_WIDTH);
        buffer_u8(line, ' ');
    }
    if (fields & (FIELD_PID | FIELD_TID))
        put_ids(line, record, fields);
    if ((fields & FIELD_CPU) && (is_narrow || record->cpu < 0)) {
        buffer_printf(line, is_narrow ? "%3d " : "[%03d] ", record->cpu);
    } else if (fields & FIELD_CPU) {
        buffer_u8(line, '[');
        put_figure(line, (u32)record->cpu, 3, '0', "] ");
    }
    if (fields & FIELD_MISC)
        put_misc(line, record);
}

static void print_when(struct script_printer *printer, u64 time, unsigned fields)
{
    const struct script_style *style = printer->style;
    buffer *line = &printer->out->text;
    bool in_nanoseconds = style->shows_nanoseconds;
    struct clock_reference reference;
    if ((fields & FIELD_DATE) && feature_read_clock(printer->recording, &reference)) {
        date_put(line, reference.date + time - reference.time, in_nanoseconds);
        buffer_u8(line, ' ');
    }
    if (!(fields & FIELD_TIME))
        return;
    if (style->counts_from_start || style->counts_from_last) {
        u64 base = printer->base_time ? printer->base_time : time;
        printer->base_time = style->counts_from_last ? time : base;
        time -= MIN(time, base);
    }
    put_figure(line, time / SECOND, 5, ' ', ".");
    put_figure(line, time % SECOND / (in_nanoseconds ? 1 : MICROSECOND), in_nanoseconds ? 9 : 6,
               '0', ": ");
}

static void print_event(struct script_printer *printer, const struct record *record,
                        unsigned fields)
{
    buffer *line = &printer->out->text;
    if (fields & FIELD_PERIOD)
        put_figure(line, record->sample.period, 10, ' ', " ");
    if (fields & FIELD_EVENT) {
        printable_put_padded(line,
                             event_recorded_name(&printer->events->events.items[record->event]),
                             printer->event_width);
        buffer_text(line, ": ");
    }
    if (fields & FIELD_FLAGS) /* only what is decoded from a hardware trace has any */
        buffer_fill(line, ' ', FLAGS_WIDTH);
}

static void print_trace(struct script_printer *printer, const struct perf_event_attr *attr,
                        const struct sample *sample)
{
    buffer *text = &printer->trace;
    if (!printer->formats)
        printer->formats = trace_formats_create(&printer->recording->tracing_data);
    text->count = 0;
    if (!trace_formats_print(printer->formats, attr, sample, text))
        buffer_text(text, "[no format]");
    while (text->count && *vec_last(text) == '\n')
        text->count--;
    printable_put(&printer->out->text, buffer_as_text(text));
}

static bool is_page_fault(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* perf also names the address of a fault, so its readers expect those columns. */
static void print_address(struct script_printer *printer, const struct thread *thread,
                          const struct record *record, unsigned fields)
{
    buffer *line = &printer->out->text;
    u64 address = record->sample.address;
    struct variable variable;
    buffer_printf(line, "%16" PRIx64, address);
    if (!printer->style->fields.as_perf ||
        !is_page_fault(&printer->events->events.items[record->event].attr))
        return;
    const struct map *map =
        machine_find_map(printer->locations->machine, thread, address_cpu_mode(address), address);
    struct symbol symbol = {.name = "[unknown]"};
    u64 offset = 0;
    if (process_find_variable(thread->process, address, &variable)) {
        symbol = variable.symbol;
        offset = variable.offset;
    } else if (map && map->executable &&
               module_symbol(map->module, map_offset_of(map, address), record->time, &symbol)) {
        offset = map_offset_of(map, address) - symbol.start;
    }
    if (fields & FIELD_SYMBOL) {
        buffer_u8(line, ' ');
        printable_put(line, symbol.name);
        if (symbol.size && (fields & FIELD_SYMBOL_OFFSET))
            buffer_printf(line, "+0x%" PRIx64, offset);
    }
    if (fields & FIELD_DSO) {
        buffer_text(line, " (");
        printable_put(line, map ? map->module->path : "[unknown]");
        buffer_u8(line, ')');
    }
}

static void print_data(buffer *line, const struct perf_event_attr *attr,
                       const struct sample *sample, unsigned fields)
{
    if (fields & FIELD_DATA_SOURCE) {
        buffer_printf(line, "%16" PRIx64 " ", sample->data_source);
        data_source_put_all(line, sample->data_source);
    }
    if (fields & FIELD_WEIGHT)
        buffer_printf(line, "%16" PRIu64, sample_latency(attr, sample));
    if (fields & FIELD_INSTRUCTION_LATENCY)
        buffer_printf(line, "%16u", (u16)(sample->weight >> 32));
}

static void print_registers(struct script_printer *printer, u64 mask, u64 abi, struct words values)
{
    buffer *line = &printer->out->text;
    if (abi)
        buffer_printf(line, " ABI:%" PRIu64 " ", abi);
    for (size_t i = 0; mask && i < values.count; mask &= mask - 1)
        buffer_printf(
            line, "%5s:0x%" PRIx64 " ",
            register_name(printer->recording->host.arch, (unsigned)__builtin_ctzll(mask)).text,
            words_at(values, i++));
}

static void print_instruction(struct script_printer *printer, u32 location, unsigned fields)
{
    const struct located_instruction *instruction =
        instruction_at(&printer->instructions, printer->locations, location, printer->arch);
    buffer *line = &printer->out->text;
    if (fields & FIELD_INSTRUCTION_SIZE)
        buffer_printf(line, " ilen: %u", instruction->size);
    if (!(fields & FIELD_INSTRUCTION) || !instruction->size)
        return;
    buffer_text(line, " insn:");
    for (size_t i = 0; i < instruction->size; i++) {
        buffer_u8(line, ' ');
        buffer_number(line, instruction->bytes[i], 16, 2, '0');
    }
}

/* All that follows the sample's place. */
static void print_rest(struct script_printer *printer, const struct thread *thread,
                       const struct record *record, u32 location, unsigned fields)
{
    const struct perf_event_attr *attr = &printer->events->events.items[record->event].attr;
    const struct sample *sample = &record->sample;
    buffer *line = &printer->out->text;
    struct sample_tail tail = {0};
    if (fields & (FIELD_REGISTERS | TAIL_FIELDS))
        tail = sample_read_tail(printer->events, record);
    if (fields & FIELD_REGISTERS)
        print_registers(printer, attr->sample_regs_intr, tail.registers_abi, tail.registers);
    if (fields & FIELD_USER_REGISTERS)
        print_registers(printer, attr->sample_regs_user, sample->registers_abi, sample->registers);
    if (fields & BRANCH_FIELDS)
        print_branches(printer, thread, record, fields);
    if (fields & (FIELD_INSTRUCTION | FIELD_INSTRUCTION_SIZE))
        print_instruction(printer, location, fields);
    if (fields & FIELD_PHYSICAL_ADDRESS)
        buffer_printf(line, "%16" PRIx64, tail.physical_address);
    if (fields & FIELD_DATA_PAGE)
        buffer_printf(line, " %s", page_size_name(tail.data_page_size).text);
    if (fields & FIELD_CODE_PAGE)
        buffer_printf(line, " %s", page_size_name(tail.code_page_size).text);
}

/* To perf, a name or a module is a part of the field ip. */
static bool prints_place(const struct script_printer *printer, u32 event)
{
    return printer->fields.items[event] &
           (printer->style->fields.as_perf ? FIELD_IP : PLACE_FIELDS);
}

static bool prints_stacks(const struct script_printer *printer, u32 event)
{
    return (printer->events->events.items[event].attr.sample_type & PERF_SAMPLE_CALLCHAIN) &&
           !printer->style->hides_stacks && prints_place(printer, event);
}

void script_print_record(struct script_printer *printer, struct machine *machine,
                         const struct record *record)
{
    if (record->type <= RECORD_LAST_KERNEL_TYPE) {
        unsigned fields = printer->fields.items[record->event];
        struct record origin = *record;
        record_origin(printer->events, record, &origin.pid, &origin.tid);
        print_who(printer, machine_thread(machine, record->pid, record->tid)->comm, &origin, fields,
                  prints_stacks(printer, record->event));
        print_when(printer, record->time, fields);
    }
    if (record->type == PERF_RECORD_LOST) /* -D has other words for it */
        buffer_printf(&printer->out->text, "PERF_RECORD_LOST lost %" PRIu64, record->lost);
    else
        record_put_text(&printer->out->text, printer->events, record);
    out_newline(printer->out);
}

void script_print(struct script_printer *printer, const struct thread *thread,
                  const struct record *record, u32 location)
{
    const struct perf_event_attr *attr = &printer->events->events.items[record->event].attr;
    unsigned fields = printer->fields.items[record->event];
    bool has_stack = prints_stacks(printer, record->event);
    buffer *line = &printer->out->text;
    if (field_choice_hides(&printer->style->fields, attr))
        return;
    print_who(printer, thread->comm, record, fields, has_stack);
    print_when(printer, record->time, fields);
    print_event(printer, record, fields);
    if ((fields & FIELD_TRACE) && attr->type == PERF_TYPE_TRACEPOINT && record->sample.raw)
        print_trace(printer, attr, &record->sample);
    if (fields & FIELD_ADDRESS)
        print_address(printer, thread, record, fields);
    print_data(line, attr, &record->sample, fields);
    if (has_stack) {
        locations_of_stack(printer->locations, thread, attr, record, &printer->frames);
        if (!printer->frames.count)
            vec_push(&printer->frames, (struct stack_frame){location, false});
        print_stack(printer, record, fields);
    } else if (prints_place(printer, record->event)) {
        if (fields & FIELD_IP) {
            buffer_u8(line, ' ');
            buffer_number(line, record->sample.ip, 16, 16, ' ');
        }
        const struct frame_text *text =
            text_of(printer, (struct stack_frame){location, false}, fields, false);
        if (text->size)
            buffer_put(line, printer->texts.items + text->start, text->size);
    }
    print_rest(printer, thread, record, location, fields);
    out_newline(printer->out);
}

void script_printer_init(struct script_printer *printer, struct script_setup setup)
{
    *printer = (struct script_printer){.out = setup.out,
                                       .style = setup.style,
                                       .recording = setup.recording,
                                       .arch = setup.arch,
                                       .locations = setup.locations,
                                       .symbolizer = setup.symbolizer,
                                       .events = &setup.recording->events};
    vec_each (event, &printer->events->events) {
        vec_push(&printer->fields, field_choice_apply(&setup.style->fields, &event->attr));
        printer->event_width =
            MAX(printer->event_width, (int)printable_width(event_recorded_name(event)));
    }
}

void script_printer_deinit(struct script_printer *printer)
{
    vec_deinit(&printer->fields);
    table_deinit(&printer->instructions);
    vec_deinit(&printer->frames);
    table_deinit(&printer->known);
    buffer_deinit(&printer->texts);
    buffer_deinit(&printer->trace);
    trace_formats_destroy(printer->formats);
}
