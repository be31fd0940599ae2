/*
 * A table of methods has no name of its own, and a stripped binary no symbol for it. But each of
 * its three kinds of owner has a name, with the table at a known distance:
 *
 *     PyModuleDef    0, 0, 0, name, doc, size, table
 *     PyTypeObject   0, name, size, item size, ..., table
 *     PyType_Spec    name, sizes, flags, slots -> (number, value), ..., (64, table), ..., (0, 0)
 *
 * So each word of the file's data that points to constants is tried as each kind's name.
 */
#include "runtime/python/python_builtins.h"

#include <ctype.h>

#include "base/cursor.h"
#include "base/text.h"
#include "runtime/interpreter/builtin_jumps.h"

#define WORD sizeof(u64)
#define LARGEST_SEGMENT (64 * MIB)
#define LONGEST_NAME 100
#define LARGEST_OBJECT MIB
#define SLOT_METHODS 64
#define SLOT_LIMIT 128
#define MOST_METHODS 1024

struct method {
    u64 name, function;
    u32 flags, padding;
    u64 doc;
};

struct piece {
    u64 start, size;
    u8 *bytes;
};

typedef VEC(struct piece) pieces;

struct named_function {
    u64 address;
    const char *owner, *name;
};

struct search {
    const struct elf_file *file;
    const struct python_layout *layout;
    pieces data; /* with its relocations applied, as if loaded at 0 */
    struct piece constants;
    GElf_Shdr text;
    VEC(struct named_function) found;
    u64_vec pointers; /* to code */
};

static u8 *piece_at(const struct piece *piece, u64 address, u64 size)
{
    u64 offset = address - piece->start;
    return offset < piece->size && size <= piece->size - offset ? piece->bytes + offset : NULL;
}

static u8 *data_at(const struct search *search, u64 address, u64 size)
{
    vec_each (piece, &search->data)
        if (piece_at(piece, address, size))
            return piece_at(piece, address, size);
    return piece_at(&search->constants, address, size);
}

static u64 word_at(const struct search *search, u64 address)
{
    const u8 *bytes = data_at(search, address, WORD);
    return bytes ? load_u64(bytes, false) : 0;
}

/* NULL unless it is an identifier, or several with dots between. */
static const char *name_at(const struct search *search, u64 address)
{
    const u8 *name = piece_at(&search->constants, address, 1);
    u64 room = MIN(search->constants.start + search->constants.size - address, LONGEST_NAME);
    for (u64 i = 0; name && i < room; i++)
        if (!isalnum(name[i]) && name[i] != '_' && name[i] != '.')
            return i && !name[i] ? (const char *)name : NULL;
    return NULL;
}

static struct piece read_piece(struct elf_file *file, u64 start, u64 size)
{
    struct code_reader reader = elf_file_code(file);
    size = MIN(size, LARGEST_SEGMENT);
    u8 *bytes = xalloc(size + 1);
    return (struct piece){start, reader.read(reader.context, start, bytes, size), bytes};
}

/* RELR needs no work: it leaves each address in its place. */
static void relocate(struct search *search, struct elf_section section)
{
    bool is_arm = search->file->header.e_machine == EM_AARCH64;
    Elf_Data *entries = elf_section_data(section);
    Elf_Data *symbols = elf_getdata(elf_getscn(search->file->elf, section.header.sh_link), NULL);
    for (size_t i = 0; entries && i < entries->d_size / sizeof(Elf64_Rela); i++) {
        const Elf64_Rela *entry = (const Elf64_Rela *)entries->d_buf + i;
        u32 type = ELF64_R_TYPE(entry->r_info);
        GElf_Sym symbol = {0};
        if (type == (is_arm ? R_AARCH64_ABS64 : R_X86_64_64))
            gelf_getsym(symbols, (int)ELF64_R_SYM(entry->r_info), &symbol);
        else if (type != (is_arm ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE))
            continue;
        u8 *place = data_at(search, entry->r_offset, WORD);
        if (place)
            memcpy(place, &(u64){symbol.st_value + (u64)entry->r_addend}, WORD);
    }
}

static void load(struct search *search, struct elf_file *file)
{
    struct elf_section constants = elf_file_section(file, ".rodata");
    search->constants = read_piece(file, constants.header.sh_addr, constants.header.sh_size);
    search->text = elf_file_section(file, ".text").header;
    static const char *const names[] = {".data", ".data.rel.ro"};
    array_each (name, names) {
        struct elf_section data = elf_file_section(file, *name);
        vec_push(&search->data, read_piece(file, data.header.sh_addr, data.header.sh_size));
    }
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if (section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC)
            relocate(search, section);
}

/* Takes all of the table, or none if it turns out not to be one. */
static void add_methods(struct search *search, const char *owner, u64 table)
{
    size_t before = search->found.count;
    for (u64 at = table; at - table < MOST_METHODS * sizeof(struct method);
         at += sizeof(struct method)) {
        const u8 *bytes = data_at(search, at, sizeof(struct method));
        struct method method;
        if (!bytes)
            break;
        memcpy(&method, bytes, sizeof(method));
        if (!method.name)
            return;
        const char *name = name_at(search, method.name);
        if (!name || method.padding || !method.flags || method.flags > UINT16_MAX)
            break;
        vec_push(&search->found, (struct named_function){method.function, owner, name});
    }
    search->found.count = before;
}

static u64 module_methods(const struct search *search, u64 name)
{
    bool is_module = !word_at(search, name - 3 * WORD) && !word_at(search, name - 2 * WORD) &&
                     !word_at(search, name - WORD) &&
                     word_at(search, name + 2 * WORD) + 1 < LARGEST_OBJECT;
    return is_module ? word_at(search, name + 3 * WORD) : 0;
}

static u64 type_methods(const struct search *search, u64 name)
{
    const struct python_layout *layout = search->layout;
    u64 type = name - layout->type_name;
    bool is_type = !word_at(search, name - WORD) &&
                   word_at(search, type + layout->type_basic_size) < LARGEST_OBJECT &&
                   word_at(search, type + layout->type_basic_size + WORD) < LARGEST_OBJECT &&
                   word_at(search, type + layout->at.type_flags) <= UINT32_MAX;
    return is_type ? word_at(search, type + layout->type_methods) : 0;
}

static u64 spec_methods(const struct search *search, u64 name)
{
    u64 slots = word_at(search, name + 3 * WORD);
    for (u64 i = 0; i < SLOT_LIMIT && word_at(search, name + 2 * WORD) <= UINT32_MAX; i++) {
        u64 number = word_at(search, slots + 2 * WORD * i);
        if (number == SLOT_METHODS)
            return word_at(search, slots + 2 * WORD * i + WORD);
        if (!number || number >= SLOT_LIMIT)
            break;
    }
    return 0;
}

static void find_owners(struct search *search, const struct piece *data)
{
    for (u64 offset = -data->start % WORD; offset + WORD <= data->size; offset += WORD) {
        u64 word = load_u64(data->bytes + offset, false);
        const char *owner = name_at(search, word);
        if (word - search->text.sh_addr < search->text.sh_size)
            vec_push(&search->pointers, word);
        if (!owner)
            continue;
        add_methods(search, owner, module_methods(search, data->start + offset));
        add_methods(search, owner, type_methods(search, data->start + offset));
        add_methods(search, owner, spec_methods(search, data->start + offset));
    }
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(((const struct named_function *)left)->address,
                   ((const struct named_function *)right)->address);
}

/* What stands behind a name such as dict.__getitem__ also runs where no script has called it. */
static bool is_operator(const struct named_function *function)
{
    return text_starts(function->name, "__") && !text_equal(function->owner, "builtins");
}

static void add_builtin(struct image *image, const struct named_function *function,
                        struct interpreter_code *code, struct arena *names)
{
    struct address_range range;
    if (is_operator(function) || !image_function_range(image, function->address, &range) ||
        range.start != function->address)
        return;
    const char *name = text_equal(function->owner, "builtins")
                           ? arena_printf(names, "%s", function->name)
                           : arena_printf(names, "%s.%s", function->owner, function->name);
    vec_push(&code->builtins, (struct builtin){range.start, range.end, name, false});
}

static void search_deinit(struct search *search)
{
    vec_each (piece, &search->data)
        free(piece->bytes);
    free(search->constants.bytes);
    vec_deinit(&search->data);
    vec_deinit(&search->found);
    vec_deinit(&search->pointers);
}

void python_find_builtins(struct image *image, const struct python_layout *layout,
                          struct interpreter_code *code, struct arena *names)
{
    struct search search = {.file = image->file, .layout = layout};
    load(&search, image->file);
    vec_each (piece, &search.data)
        find_owners(&search, piece);
    vec_sort(&search.found, compare_addresses);
    const struct named_function *found = search.found.items;
    for (size_t first = 0, end = 0; first < search.found.count; first = end) {
        bool has_one_name = true;
        for (; end < search.found.count && found[end].address == found[first].address; end++)
            has_one_name &= text_equal(found[end].name, found[first].name) &&
                            text_equal(found[end].owner, found[first].owner);
        if (has_one_name)
            add_builtin(image, &found[first], code, names);
    }
    builtin_jumps_add(image, &search.pointers, code);
    search_deinit(&search);
}
