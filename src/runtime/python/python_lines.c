#include "runtime/python/python_lines.h"

#include "runtime/python/python_reader.h"
#include "runtime/python/python_texts.h"

#define LARGEST_TABLE (4 * MIB)
#define NO_LINE_STEP (-128)

enum location_form {
    FORM_NEAR_LINE = 10, /* and the next two: the same line, the next, and the one after */
    FORM_NO_COLUMNS = 13,
    FORM_LONG,
    FORM_NONE,
};

static void add_row(line_rows *rows, u64 position, u32 line)
{
    if (rows->count && vec_last(rows)->position == position)
        rows->count--;
    if (!rows->count || vec_last(rows)->line != line)
        vec_push(rows, (struct line_row){(u32)position, line});
}

/* To 3.9: pairs of steps, in bytes and in lines, to where the next line starts. */
static u64 decode_starts(struct cursor *table, u32 line, line_rows *rows)
{
    u64 offset = 0;
    add_row(rows, 0, line);
    while (cursor_left(table)) {
        offset += cursor_u8(table);
        line += (u32)(int8_t)cursor_u8(table);
        add_row(rows, offset / PYTHON_INSTRUCTION, line);
    }
    return offset / PYTHON_INSTRUCTION;
}

/* 3.10: pairs of a range's size in bytes and the step to its line. */
static u64 decode_ranges(struct cursor *table, u32 line, line_rows *rows)
{
    u64 offset = 0;
    while (cursor_left(table)) {
        u8 size = cursor_u8(table);
        int8_t step = (int8_t)cursor_u8(table);
        line += step == NO_LINE_STEP ? 0 : (u32)step;
        add_row(rows, offset / PYTHON_INSTRUCTION, step == NO_LINE_STEP ? 0 : line);
        offset += size;
    }
    return offset / PYTHON_INSTRUCTION;
}

/* Six bits a byte from the lowest up, and the sign is the very lowest. */
static u32 read_step(struct cursor *table)
{
    u32 value = 0;
    for (unsigned shift = 0, more = 1; more && shift < 32; shift += 6) {
        u8 byte = cursor_u8(table);
        value |= (u32)(byte & 63) << shift;
        more = byte & 64;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only an entry's first byte has its top bit set. It gives a form and a size. */
static u64 decode_locations(struct cursor *table, u32 line, line_rows *rows)
{
    u64 position = 0;
    while (cursor_left(table)) {
        u8 first = cursor_u8(table), form = first >> 3 & 15;
        if (!(first & 128))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_step(table);
        else if (form >= FORM_NEAR_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_NEAR_LINE;
        add_row(rows, position, form == FORM_NONE ? 0 : line);
        position += (first & 7U) + 1;
    }
    return position;
}

u64 python_decode_lines(unsigned minor, struct cursor *table, u32 first_line, line_rows *rows)
{
    return (minor < 10    ? decode_starts
            : minor == 10 ? decode_ranges
                          : decode_locations)(table, first_line, rows);
}

/* In a block that was freed, the allocator's link to the next takes the count's place. */
static bool is_alive(const struct python_layout *layout, u64 references)
{
    return layout->is_free_threaded || ((u32)references && !(u16)(references >> 32));
}

/* Code that is made next takes the very addresses of the last, so only its names may differ. */
static bool is_unchanged(const struct interpreted_process *process,
                         const struct read_function *function, struct function_texts texts)
{
    const struct python_setup *setup = process->setup;
    const struct python_offsets *at = &setup->layout.at;
    u8 code[READING_OBJECT_SIZE];
    return memory_read_all(process->memory, function->address, code, setup->code_size) &&
           is_alive(&setup->layout, load_u64(code, false)) &&
           load_u64(code + at->object_type, false) == setup->code_type &&
           load_u64(code + at->code_lines, false) == function->detail &&
           load_u32(code + at->code_first_line, false) == function->first_line &&
           python_is_text(process, load_u64(code + at->code_name, false), texts.name) &&
           python_is_text(process, load_u64(code + at->code_file, false), texts.file);
}

bool python_read_lines(const struct interpreted_process *process,
                       const struct read_function *function, struct function_texts texts,
                       line_rows *rows)
{
    const struct python_layout *layout = &((const struct python_setup *)process->setup)->layout;
    u64 size = memory_word(process->memory, function->detail + layout->at.object_size);
    if (size > LARGEST_TABLE)
        return false;
    AUTO_FREE u8 *bytes = xalloc(size + 1);
    if (!memory_read_all(process->memory, function->detail + layout->at.bytes_data, bytes,
                         size + 1) ||
        bytes[size] || !is_unchanged(process, function, texts))
        return false;
    struct cursor table = cursor_over(bytes, size, false);
    u64 covered = python_decode_lines(layout->minor, &table, function->first_line, rows);
    return !table.failed && (!function->size || covered == function->size);
}
