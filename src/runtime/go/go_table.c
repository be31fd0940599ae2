#include "runtime/go/go_table.h"

#include "base/text.h"

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
/* In runtime.moduledata, `text` follows the table's pointer, six slices and three words. */
#define TEXT_FIELD (22 * sizeof(u64))
#define MOST_POINTERS_TRIED 8

static unsigned version_of(u32 magic)
{
    return magic == 0xfffffffa ? 116 : magic == 0xfffffff0 ? 118 : magic == 0xfffffff1 ? 120 : 0;
}

bool go_table_parse(struct go_table *table, const u8 *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    *table = (struct go_table){.version = version_of(cursor_u32(&cursor))};
    cursor_u16(&cursor);
    table->instruction_unit = cursor_u8(&cursor);
    u8 pointer_size = cursor_u8(&cursor);
    table->function_count = cursor_u64(&cursor);
    cursor_u64(&cursor);
    if (table->version >= 118)
        table->text_start = cursor_u64(&cursor);
    struct cursor *parts[] = {&table->names, &table->units, &table->files, &table->values,
                              &table->functions};
    array_each (part, parts)
        **part = cursor_from(cursor, cursor_u64(&cursor));
    table->names_offset = size - cursor_left(&table->names);
    return table->version && pointer_size == sizeof(u64) && !cursor.failed &&
           table->function_count <= cursor_left(&table->functions) / sizeof(u64);
}

/* A C linker merges the table of a position-independent program into other data. */
static bool find_table(struct go_table *table, struct elf_file *file, u64 *address)
{
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    bool is_go = elf_file_section(file, ".go.buildinfo").handle;
    for (size_t i = 0; i < ARRAY_SIZE(homes) - !is_go; i++) {
        struct elf_section section = elf_file_section(file, homes[i]);
        const Elf_Data *data = elf_section_data(section);
        for (size_t at = 0; data && at + sizeof(u64) <= data->d_size; at += sizeof(u64)) {
            const u8 *bytes = (const u8 *)data->d_buf + at;
            *address = section.header.sh_addr + at;
            if (version_of(load_u32(bytes, false)) && !load_u16(bytes + sizeof(u32), false) &&
                go_table_parse(table, bytes, data->d_size - at))
                return true;
        }
    }
    return false;
}

/* The runtime's own description of the module: a pointer to the table, then one to its names. */
struct module_data {
    u64 table, names;
};

static u64 text_start_in_data(struct elf_section section, struct module_data wanted)
{
    const Elf_Data *data = elf_section_data(section);
    for (size_t at = 0; data && at + TEXT_FIELD + sizeof(u64) <= data->d_size; at += sizeof(u64)) {
        const u8 *bytes = (const u8 *)data->d_buf + at;
        if (memcmp(bytes, &wanted, sizeof(wanted)) == 0)
            return load_u64(bytes + TEXT_FIELD, false);
    }
    return 0;
}

static u64 relocated_value(Elf_Data *relocations, u64 address)
{
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(relocations, i, &entry); i++)
        if (entry.r_offset == address && !GELF_R_SYM(entry.r_info))
            return (u64)entry.r_addend;
    return 0;
}

static u64 text_start_in_relocations(struct elf_section section, struct module_data wanted)
{
    Elf_Data *data = elf_section_data(section);
    GElf_Rela entry;
    unsigned tries = 0;
    for (int i = 0; data && tries < MOST_POINTERS_TRIED && gelf_getrela(data, i, &entry); i++) {
        if ((u64)entry.r_addend != wanted.table)
            continue;
        if (relocated_value(data, entry.r_offset + sizeof(u64)) == wanted.names)
            return relocated_value(data, entry.r_offset + TEXT_FIELD);
        tries++;
    }
    return 0;
}

/* With cgo, C code comes first in .text, so the section's address will not do. */
static u64 find_text_start(struct elf_file *file, struct module_data wanted)
{
    u64 start = 0;
    for (struct elf_section section = {0}; !start && elf_file_next_section(file, &section);) {
        if (section.header.sh_type == SHT_RELA)
            start = text_start_in_relocations(section, wanted);
        else if (text_equal(section.name, ".go.module") || text_equal(section.name, ".noptrdata"))
            start = text_start_in_data(section, wanted);
    }
    return start;
}

bool go_table_open(struct go_table *table, struct elf_file *file)
{
    u64 address;
    if (!find_table(table, file, &address))
        return false;
    /* The table leaves its start to a relocation, and from Go 1.26 on has none at all. */
    if (table->version >= 118 && !table->text_start)
        table->text_start =
            find_text_start(file, (struct module_data){address, address + table->names_offset});
    return table->version < 118 || table->text_start;
}

/* Addresses and offsets shrank to 32 bits in 1.18. */
static u64 read_word(const struct go_table *table, struct cursor *cursor)
{
    return table->version >= 118 ? cursor_u32(cursor) : cursor_u64(cursor);
}

static u64 read_entry(const struct go_table *table, u64 index, u64 *details)
{
    struct cursor cursor = cursor_from(table->functions, index * (table->version >= 118 ? 8 : 16));
    u64 start = table->text_start + read_word(table, &cursor);
    *details = read_word(table, &cursor);
    return start;
}

static const char *string_at(struct cursor strings, u32 offset)
{
    strings = cursor_from(strings, offset);
    return cursor_string(&strings);
}

bool go_table_find(const struct go_table *table, u64 address, struct go_function *function)
{
    u64 low = 0, high = table->function_count, details;
    if (address < read_entry(table, low, &details) || address >= read_entry(table, high, &details))
        return false;
    while (high - low > 1) {
        u64 middle = (low + high) / 2;
        *(read_entry(table, middle, &details) <= address ? &low : &high) = middle;
    }
    function->end = read_entry(table, high, &details);
    function->start = read_entry(table, low, &details);
    struct cursor cursor = cursor_from(table->functions, details);
    read_word(table, &cursor);
    function->name = string_at(table->names, cursor_u32(&cursor));
    cursor_u64(&cursor);
    function->frame_sizes = cursor_u32(&cursor);
    function->files = cursor_u32(&cursor);
    function->lines = cursor_u32(&cursor);
    cursor_u32(&cursor);
    function->unit = cursor_u32(&cursor);
    cursor_bytes(&cursor, table->version >= 120 ? 5 : 1);
    u8 flags = cursor_u8(&cursor);
    function->is_root = flags & FLAG_TOP_FRAME;
    function->changes_stack = flags & FLAG_WRITES_SP;
    return !cursor.failed && *function->name;
}

struct address_range go_table_extent(const struct go_table *table)
{
    u64 details, start = read_entry(table, 0, &details);
    return (struct address_range){start, read_entry(table, table->function_count, &details)};
}

/* A value table is pairs of varints: a zigzag change of value, and how much code it lasts for. */
static bool value_at(const struct go_table *table, const struct go_function *function, u32 offset,
                     u64 address, i32 *result)
{
    struct cursor cursor = cursor_from(table->values, offset);
    u32 value = UINT32_MAX;
    for (u64 pc = function->start; offset && !cursor.failed;) {
        u32 change = (u32)cursor_uleb(&cursor);
        if (!change && pc != function->start)
            break;
        value += (change >> 1) ^ -(change & 1);
        pc += cursor_uleb(&cursor) * table->instruction_unit;
        if (address < pc) {
            *result = (i32)value;
            return *result >= 0;
        }
    }
    return false;
}

bool go_frame_size(const struct go_table *table, const struct go_function *function, u64 address,
                   i32 *size)
{
    return value_at(table, function, function->frame_sizes, address, size);
}

bool go_source(const struct go_table *table, const struct go_function *function, u64 address,
               struct source_frame *frame)
{
    i32 file, line;
    if (!value_at(table, function, function->files, address, &file) ||
        !value_at(table, function, function->lines, address, &line))
        return false;
    struct cursor entry =
        cursor_from(table->units, ((u64)function->unit + (u64)file) * sizeof(u32));
    *frame = (struct source_frame){NULL, string_at(table->files, cursor_u32(&entry)), (u32)line};
    return !entry.failed && *frame->file;
}
