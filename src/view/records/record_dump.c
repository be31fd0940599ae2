#include "view/records/record_dump.h"

#include <inttypes.h>

#include "view/records/record_text.h"
#include "view/records/sample_words.h"

#define BYTES_A_LINE 16

static void print_bytes(struct out *out, const u8 *bytes, size_t size)
{
    buffer *line = &out->text;
    out_line(out, ".\n. ... raw event: size %zu bytes", size);
    for (size_t start = 0; start < size; start += BYTES_A_LINE) {
        size_t count = MIN(size - start, BYTES_A_LINE);
        buffer_text(line, ".  ");
        buffer_number(line, start, 16, 4, '0');
        buffer_text(line, ": ");
        for (size_t i = start; i < start + count; i++) {
            buffer_u8(line, ' ');
            buffer_number(line, bytes[i], 16, 2, '0');
        }
        buffer_fill(line, ' ', 2 + 3 * (BYTES_A_LINE - count));
        for (size_t i = start; i < start + count; i++)
            buffer_u8(line, bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
        buffer_fill(line, ' ', BYTES_A_LINE - count);
        out_newline(out);
    }
    out_newline(out);
}

static void print_chain(struct out *out, struct words chain)
{
    out_line(out, "... FP chain: nr:%" PRIu64, chain.count);
    for (size_t i = 0; i < chain.count; i++)
        out_line(out, "..... %2zu: %016" PRIx64, i, words_at(chain, i));
}

/* The kernel's frames, and then the two ends of the latest call and the start of each other. */
static void print_lbr_chain(struct out *out, const struct sample *sample)
{
    size_t kernel = 0, calls = sample->branches.count / BRANCH_WORDS;
    while (kernel < sample->callchain.count &&
           words_at(sample->callchain, kernel) != PERF_CONTEXT_USER)
        kernel++;
    if (kernel++ == sample->callchain.count || !calls)
        return;
    out_line(out, "... LBR call chain: nr:%zu", kernel + 1 + calls);
    for (size_t i = 0; i < kernel + 1 + calls; i++)
        out_line(out, "..... %2zu: %016" PRIx64, i,
                 i < kernel    ? words_at(sample->callchain, i)
                 : i == kernel ? sample_branch(sample, 0).to
                               : sample_branch(sample, i - kernel - 1).from);
}

static void print_branches(struct out *out, const struct sample *sample, bool are_calls)
{
    size_t count = sample->branches.count / BRANCH_WORDS;
    if (are_calls)
        out_line(out, "... branch callstack: nr:%zu", count + 1);
    else
        out_line(out, "... branch stack: nr:%zu", count);
    for (size_t i = 0; i < count; i++) {
        struct branch branch = sample_branch(sample, i);
        if (are_calls && !i)
            out_line(out, ".....  0: %016" PRIx64, branch.to);
        if (are_calls)
            out_line(out, "..... %2zu: %016" PRIx64, i + 1, branch.from);
        else
            out_line(out, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 " %u cycles %c%c%c%c 0 %s", i,
                     branch.from, branch.to, branch.cycles, branch.mispredicted ? 'M' : ' ',
                     branch.predicted ? 'P' : ' ', branch.aborted ? 'A' : ' ',
                     branch.in_transaction ? 'T' : ' ', branch_type_name(branch.type));
    }
}

static void print_registers(const struct record_dump *dump, const char *kind, u64 mask, u64 abi,
                            struct words values)
{
    if (!abi)
        return;
    out_line(dump->out, "... %s regs: mask 0x%" PRIx64 " ABI %s", kind, mask,
             abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
    for (size_t i = 0; mask && i < values.count; mask &= mask - 1)
        out_line(dump->out, ".... %-5s 0x%016" PRIx64,
                 register_name(dump->recording->host.arch, (unsigned)__builtin_ctzll(mask)).text,
                 words_at(values, i++));
}

static void print_counts(struct out *out, u64 format, struct words words)
{
    struct cursor counts = cursor_over(words.bytes, words.count * sizeof(u64), words.swap);
    u64 first = cursor_u64(&counts), members = format & PERF_FORMAT_GROUP ? first : 1;
    out_line(out, "... sample_read:");
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        out_line(out, "...... time enabled %016" PRIx64, cursor_u64(&counts));
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        out_line(out, "...... time running %016" PRIx64, cursor_u64(&counts));
    if (format & PERF_FORMAT_GROUP)
        out_line(out, ".... group nr %" PRIu64, members);
    while (members--) {
        u64 value = format & PERF_FORMAT_GROUP ? cursor_u64(&counts) : first;
        buffer_printf(&out->text, "..... id %016" PRIx64 ", value %016" PRIx64,
                      format & PERF_FORMAT_ID ? cursor_u64(&counts) : 0, value);
        if (format & READ_FORMAT_LOST)
            buffer_printf(&out->text, ", lost %" PRIu64, cursor_u64(&counts));
        out_newline(out);
    }
}

static void print_figures(struct out *out, const struct perf_event_attr *attr,
                          const struct sample *sample, const struct sample_tail *tail)
{
    u64 fields = attr->sample_type;
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
        out_line(out, "... weight: %u,0x%x,0x%x", (u32)sample->weight, (u16)(sample->weight >> 32),
                 (u16)(sample->weight >> 48));
    else if (fields & PERF_SAMPLE_WEIGHT)
        out_line(out, "... weight: %" PRIu64, sample->weight);
    if (fields & PERF_SAMPLE_DATA_SRC)
        out_line(out, " . data_src: 0x%" PRIx64, sample->data_source);
    if (fields & PERF_SAMPLE_PHYS_ADDR)
        out_line(out, " .. phys_addr: 0x%" PRIx64, tail->physical_address);
    if (fields & PERF_SAMPLE_DATA_PAGE_SIZE)
        out_line(out, " .. data page size: %s", page_size_name(tail->data_page_size).text);
    if (fields & PERF_SAMPLE_CODE_PAGE_SIZE)
        out_line(out, " .. code page size: %s", page_size_name(tail->code_page_size).text);
    if (fields & PERF_SAMPLE_TRANSACTION)
        out_line(out, "... transaction: %" PRIx64, tail->transaction);
    if (fields & PERF_SAMPLE_READ)
        print_counts(out, attr->read_format, sample->counts);
}

static void print_place(const struct record_dump *dump, const struct record *record)
{
    const struct thread *thread = machine_thread(dump->machine, record->pid, record->tid);
    const struct map *map =
        machine_find_map(dump->machine, thread, record_cpu_mode(record), record->sample.ip);
    buffer *line = &dump->out->text;
    buffer_text(line, " ... thread: ");
    printable_put(line, thread->comm);
    buffer_printf(line, ":%d\n ...... dso: ", thread->tid);
    printable_put(line, map ? map->module->path : "<not found>");
    out_newline(dump->out);
}

static void print_sample(const struct record_dump *dump, const struct record *record)
{
    const struct evlist *events = &dump->recording->events;
    const struct perf_event_attr *attr = &events->events.items[record->event].attr;
    const struct sample *sample = &record->sample;
    struct sample_tail tail = sample_read_tail(events, record);
    struct out *out = dump->out;
    out_line(out,
             "PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64
             " addr: %#" PRIx64,
             record->misc, record->pid, record->tid, sample->ip, sample->period, sample->address);
    if (event_has_lbr_stack(attr))
        print_lbr_chain(out, sample);
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        print_chain(out, sample->callchain);
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        print_branches(out, sample, event_has_lbr_stack(attr));
    print_registers(dump, "user", attr->sample_regs_user, sample->registers_abi, sample->registers);
    print_registers(dump, "intr", attr->sample_regs_intr, tail.registers_abi, tail.registers);
    if ((attr->sample_type & PERF_SAMPLE_STACK_USER) && sample->stack)
        out_line(out, "... ustack: size %" PRIu64 ", offset 0x%zx", sample->stack_size,
                 (size_t)(sample->stack - record->bytes) - sizeof(u64));
    print_figures(out, attr, sample, &tail);
    print_place(dump, record);
}

/* It has the fields that any of the events has. */
static void put_when(buffer *line, const struct evlist *events, const struct record *record)
{
    u64 fields = 0;
    vec_each (event, &events->events)
        fields |= event->attr.sample_type;
    if (record->type != PERF_RECORD_SAMPLE && !events->events.items[0].attr.sample_id_all) {
        buffer_text(line, "-1 -1 ");
        return;
    }
    if (fields & PERF_SAMPLE_CPU)
        buffer_printf(line, "%u ", record->type > RECORD_LAST_KERNEL_TYPE ? 0 : (u32)record->cpu);
    if (fields & PERF_SAMPLE_TIME)
        buffer_printf(line, "%" PRIu64 " ", record->time);
}

void record_dump_print(const struct record_dump *dump, const struct record *record, u64 offset)
{
    const struct evlist *events = &dump->recording->events;
    struct out *out = dump->out;
    u16 size = record_size(record->bytes, events->swap);
    buffer_printf(&out->text, "\n%#" PRIx64 "@", offset);
    printable_put(&out->text, dump->recording->is_pipe ? "pipe" : dump->file_name);
    out_line(out, " [%#x]: event: %u", size, record->type);
    print_bytes(out, record->bytes, size);
    put_when(&out->text, events, record);
    buffer_printf(&out->text, "%#" PRIx64 " [%#x]: ", offset, size);
    if (record->type == PERF_RECORD_SAMPLE) {
        print_sample(dump, record);
        return;
    }
    record_put_text(&out->text, events, record);
    out_newline(out);
}
