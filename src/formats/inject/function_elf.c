#include "formats/inject/function_elf.h"

#include <dwarf.h>
#include <elf.h>

#include "base/hash.h"
#include "base/text.h"

#define DWARF_VERSION 4
#define ID_SIZE 20

enum {
    TEXT = 1,
    FRAMES,
    FRAME_INDEX,
    NOTE,
    SYMBOLS,
    STRINGS,
    ABBREVIATIONS,
    UNIT,
    LINES,
    NAMES,
    SECTIONS
};

typedef VEC(const char *) file_list;

/* Counted from 1, as DWARF 4 does. */
static size_t file_number(file_list *files, const char *file)
{
    vec_each (known, files)
        if (text_equal(*known, file))
            return (size_t)(known - files->items) + 1;
    vec_push(files, file);
    return files->count;
}

static void put_extended(buffer *program, u8 operation, size_t operand_size)
{
    buffer_put(program, (u8[]){0, (u8)(1 + operand_size), operation}, 3);
}

/* Each run of known lines is a sequence of its own, so that code between them has no line. */
static void put_line_program(buffer *program, const struct function_elf *function, file_list *files)
{
    bool is_open = false;
    i64 line = 1;
    for (size_t i = 0; i <= function->lines.count; i++) {
        struct function_line row = i < function->lines.count
                                       ? function->lines.items[i]
                                       : (struct function_line){.offset = function->code.count};
        if (!row.file && !is_open)
            continue;
        put_extended(program, DW_LNE_set_address, sizeof(u64));
        buffer_u64(program, FUNCTION_ELF_TEXT + row.offset);
        if (!(is_open = row.file != NULL)) {
            put_extended(program, DW_LNE_end_sequence, 0);
            line = 1;
            continue;
        }
        buffer_u8(program, DW_LNS_set_file);
        buffer_uleb(program, file_number(files, row.file));
        buffer_u8(program, DW_LNS_advance_line);
        buffer_sleb(program, row.line - line);
        buffer_u8(program, DW_LNS_copy);
        line = row.line;
    }
}

static void set_length(buffer *bytes, size_t at)
{
    u32 length = (u32)(bytes->count - at - sizeof(length));
    memcpy(bytes->items + at, &length, sizeof(length));
}

static void put_lines(buffer *section, const struct function_elf *function)
{
    /* Sizes of an instruction, is_stmt, the base and range of lines, and the standard opcodes. */
    static const u8 parameters[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    AUTO_BUFFER program = {0};
    file_list files = {0};
    put_line_program(&program, function, &files);
    buffer_u32(section, 0);
    buffer_u16(section, DWARF_VERSION);
    size_t header = section->count;
    buffer_u32(section, 0);
    buffer_put(section, parameters, sizeof(parameters));
    buffer_u8(section, 0); /* no folders */
    vec_each (file, &files) {
        buffer_string(section, **file ? *file : "?");
        buffer_fill(section, 0, 3);
    }
    buffer_u8(section, 0);
    set_length(section, header);
    buffer_put(section, program.items, program.count);
    set_length(section, 0);
    vec_deinit(&files);
}

static void put_entry(buffer *unit, u8 abbreviation, const struct function_elf *function)
{
    buffer_u8(unit, abbreviation);
    buffer_string(unit, function->name);
    buffer_u64(unit, FUNCTION_ELF_TEXT);
    buffer_u64(unit, function->code.count);
}

static void put_dwarf(buffer *sections, const struct function_elf *function)
{
#define RANGE DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8
    // clang-format off
    static const u8 abbreviations[] = {
        1, DW_TAG_compile_unit, DW_CHILDREN_yes, RANGE, DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0,
        2, DW_TAG_subprogram, DW_CHILDREN_no, RANGE, 0, 0,
        0};
    // clang-format on
    buffer *unit = &sections[UNIT];
    buffer_put(&sections[ABBREVIATIONS], abbreviations, sizeof(abbreviations));
    buffer_u32(unit, 0);
    buffer_u16(unit, DWARF_VERSION);
    buffer_u32(unit, 0);
    buffer_u8(unit, sizeof(u64));
    put_entry(unit, 1, function);
    buffer_u32(unit, 0);
    put_entry(unit, 2, function);
    buffer_u8(unit, 0);
    set_length(unit, 0);
    put_lines(&sections[LINES], function);
}

static void put_symbols(buffer *sections, const struct function_elf *function)
{
    const Elf64_Sym symbols[] = {{0},
                                 {.st_name = 1,
                                  .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                  .st_shndx = TEXT,
                                  .st_value = FUNCTION_ELF_TEXT,
                                  .st_size = function->code.count}};
    buffer_put(&sections[SYMBOLS], symbols, sizeof(symbols));
    buffer_u8(&sections[STRINGS], 0);
    buffer_string(&sections[STRINGS], function->name);
}

static void put_unwind_tables(buffer *sections, Elf64_Shdr *headers,
                              const struct unwind_tables *tables)
{
    size_t size = tables->size - tables->header_size;
    buffer_put(&sections[FRAMES], tables->bytes, size);
    buffer_put(&sections[FRAME_INDEX], tables->bytes + size, tables->header_size);
    headers[FRAMES] = headers[FRAME_INDEX] =
        (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC};
}

/* Of all the other sections, so that two functions of one name and address differ. */
static struct build_id put_build_id(buffer *sections)
{
    u64 words[3] = {0, 1, 2};
    for (size_t i = TEXT; i < SECTIONS; i++)
        array_each (word, words)
            *word = sections[i].count
                        ? hash_mix(*word, hash_bytes(sections[i].items, sections[i].count))
                        : *word;
    buffer_put(&sections[NOTE], &(Elf64_Nhdr){sizeof("GNU"), ID_SIZE, NT_GNU_BUILD_ID},
               sizeof(Elf64_Nhdr));
    buffer_string(&sections[NOTE], "GNU");
    buffer_put(&sections[NOTE], words, ID_SIZE);
    return build_id_from(words, ID_SIZE);
}

static void put_headers(u8 *file, const Elf64_Shdr *sections, u64 table, u16 machine)
{
    const Elf64_Shdr *note = &sections[NOTE], *index = &sections[FRAME_INDEX];
    u64 loaded = note->sh_offset + note->sh_size;
    const Elf64_Phdr segments[] = {{PT_LOAD, PF_R | PF_X, 0, 0, 0, loaded, loaded, 1},
                                   {PT_NOTE, PF_R, note->sh_offset, note->sh_addr, note->sh_addr,
                                    note->sh_size, note->sh_size, 4},
                                   {index->sh_size ? PT_GNU_EH_FRAME : PT_NULL, PF_R,
                                    index->sh_offset, index->sh_addr, index->sh_addr,
                                    index->sh_size, index->sh_size, 1}};
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(header),
        .e_shoff = table,
        .e_ehsize = sizeof(header),
        .e_phentsize = sizeof(*segments),
        .e_phnum = ARRAY_SIZE(segments),
        .e_shentsize = sizeof(*sections),
        .e_shnum = SECTIONS,
        .e_shstrndx = NAMES};
    memcpy(file, &header, sizeof(header));
    memcpy(file + sizeof(header), segments, sizeof(segments));
}

struct build_id function_elf_write(buffer *bytes, const struct function_elf *function)
{
    static const char *const names[SECTIONS] = {
        "",        ".text",         ".eh_frame",   ".eh_frame_hdr", ".note.gnu.build-id", ".symtab",
        ".strtab", ".debug_abbrev", ".debug_info", ".debug_line",   ".shstrtab"};
    Elf64_Shdr headers[SECTIONS] = {
        [TEXT] = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR},
        [NOTE] = {.sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC, .sh_addralign = 4},
        [SYMBOLS] = {.sh_type = SHT_SYMTAB,
                     .sh_link = STRINGS,
                     .sh_info = 1,
                     .sh_addralign = 8,
                     .sh_entsize = sizeof(Elf64_Sym)},
        [STRINGS].sh_type = SHT_STRTAB,
        [ABBREVIATIONS].sh_type = SHT_PROGBITS,
        [UNIT].sh_type = SHT_PROGBITS,
        [LINES].sh_type = SHT_PROGBITS,
        [NAMES].sh_type = SHT_STRTAB};
    buffer sections[SECTIONS] = {0};
    buffer_put(&sections[TEXT], function->code.items, function->code.count);
    if (function->tables.size)
        put_unwind_tables(sections, headers, &function->tables);
    put_symbols(sections, function);
    put_dwarf(sections, function);
    for (size_t i = 0; i < SECTIONS; i++) {
        headers[i].sh_name = (u32)sections[NAMES].count;
        buffer_string(&sections[NAMES], headers[i].sh_type ? names[i] : "");
    }
    struct build_id id = put_build_id(sections);
    size_t start = bytes->count;
    buffer_fill(bytes, 0, FUNCTION_ELF_TEXT);
    for (size_t i = TEXT; i < SECTIONS; i++) {
        if (!headers[i].sh_type)
            continue;
        headers[i].sh_offset = bytes->count - start;
        headers[i].sh_addr = headers[i].sh_flags & SHF_ALLOC ? headers[i].sh_offset : 0;
        headers[i].sh_size = sections[i].count;
        buffer_put(bytes, sections[i].items, sections[i].count);
        if (i != FRAMES)
            buffer_align(bytes, start, sizeof(u64));
        buffer_deinit(&sections[i]);
    }
    put_headers(bytes->items + start, headers, bytes->count - start, function->machine);
    buffer_put(bytes, headers, sizeof(headers));
    return id;
}
