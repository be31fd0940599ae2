#include "runtime/interpreter/exports.h"

#include "base/text.h"

#define LARGEST_FUNCTION (4 * MIB)

struct symbol_list {
    Elf_Data *symbols, *names;
    size_t count, first_global, section;
};

static struct symbol_list list_symbols(const struct elf_file *file, u32 type)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        if (section.header.sh_type != type)
            continue;
        struct symbol_list list = {elf_section_data(section),
                                   elf_getdata(elf_getscn(file->elf, section.header.sh_link), NULL),
                                   0, section.header.sh_info, elf_ndxscn(section.handle)};
        if (list.symbols && list.names && list.names->d_buf &&
            file->header.e_ident[EI_CLASS] == ELFCLASS64)
            list.count = list.symbols->d_size / sizeof(Elf64_Sym);
        return list;
    }
    return (struct symbol_list){0};
}

/* The index of the symbol, or 0. */
static size_t find_symbol(const struct symbol_list *list, size_t first, const char *const *names,
                          size_t count, u32 *found)
{
    const Elf64_Sym *symbols = list->count ? list->symbols->d_buf : NULL;
    for (size_t i = first; i < list->count; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || symbols[i].st_name >= list->names->d_size)
            continue;
        const char *name = (const char *)list->names->d_buf + symbols[i].st_name;
        size_t room = list->names->d_size - symbols[i].st_name;
        for (size_t wanted = 0; wanted < count; wanted++)
            if (*name == *names[wanted] && strlen(names[wanted]) < room &&
                text_equal(name, names[wanted]))
                *found |= 1U << wanted;
        if (*found == (1U << count) - 1)
            return i;
    }
    return 0;
}

u32 exports_present(const struct elf_file *file, const char *const *names, size_t count)
{
    struct symbol_list dynamic = list_symbols(file, SHT_DYNSYM),
                       all = list_symbols(file, SHT_SYMTAB);
    u32 found = 0;
    find_symbol(&dynamic, 0, names, count, &found);
    if (!found)
        find_symbol(&all, all.first_global, names, count, &found);
    return found;
}

void exports_visit(const struct elf_file *file,
                   void (*visit)(void *context, const char *name, struct export symbol),
                   void *context)
{
    struct symbol_list list = list_symbols(file, SHT_SYMTAB);
    if (!list.count)
        list = list_symbols(file, SHT_DYNSYM);
    const Elf64_Sym *symbols = list.count ? list.symbols->d_buf : NULL;
    const char *names = list.count ? list.names->d_buf : NULL;
    if (!symbols || !list.names->d_size || names[list.names->d_size - 1])
        return;
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + list.count; symbol++)
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < list.names->d_size)
            visit(context, names + symbol->st_name,
                  (struct export){.address = symbol->st_value, .size = symbol->st_size});
}

static u64 find_slot(const struct elf_file *file, const struct symbol_list *list, size_t symbol)
{
    u32 type = file->header.e_machine == EM_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        Elf_Data *data =
            section.header.sh_type == SHT_RELA && section.header.sh_link == list->section
                ? elf_section_data(section)
                : NULL;
        const Elf64_Rela *entries = data ? data->d_buf : NULL;
        for (size_t i = 0; entries && i < data->d_size / sizeof(*entries); i++)
            if (entries[i].r_info == ELF64_R_INFO(symbol, type))
                return entries[i].r_offset;
    }
    return 0;
}

struct export export_find(const struct elf_file *file, const char *name)
{
    static const u32 types[] = {SHT_DYNSYM, SHT_SYMTAB};
    array_each (type, types) {
        struct symbol_list list = list_symbols(file, *type);
        size_t index = find_symbol(&list, 0, &name, 1, &(u32){0});
        if (!index)
            continue;
        const Elf64_Sym *symbol = (const Elf64_Sym *)list.symbols->d_buf + index;
        u8 kind = ELF64_ST_TYPE(symbol->st_info);
        return (struct export){symbol->st_value + (kind == STT_TLS), symbol->st_size,
                               kind == STT_TLS,
                               kind == STT_OBJECT ? find_slot(file, &list, index) : 0};
    }
    return (struct export){0};
}

u64 export_locate(struct export variable, u64 bias, struct code_reader memory)
{
    u64 address;
    if (!variable.slot)
        return variable.address ? variable.address + bias : 0;
    return memory.read(memory.context, variable.slot + bias, (u8 *)&address, sizeof(address)) ==
                   sizeof(address)
               ? address
               : 0;
}

static bool has_part(const address_range_vec *parts, u64 address)
{
    vec_each (part, parts)
        if (address >= part->start && address < part->end)
            return true;
    return false;
}

/* Where a function begins, the stack is as its caller left it. In a part of another it is not. */
static bool is_inside_frame(struct image *image, u64 address)
{
    AUTO_FREE Dwarf_Frame *frame = image_find_frame(image, address);
    Dwarf_Op *rule;
    size_t length;
    return frame && dwarf_frame_cfa(frame, &rule, &length) == 0 &&
           (length != 1 || rule->number != image->file->arch->sp || rule->number2 > sizeof(u64));
}

void function_add_parts(struct image *image, u64 address, address_range_vec *parts)
{
    const struct arch *arch = image->file->arch;
    struct code_reader reader = elf_file_code(image->file);
    struct address_range own, other;
    struct instruction step;
    if (!arch || !address || !image_function_range(image, address, &own))
        return;
    vec_push(parts, own);
    size_t size = MIN(own.end - own.start, LARGEST_FUNCTION);
    AUTO_FREE u8 *code = xalloc(size);
    size = reader.read(reader.context, own.start, code, size);
    for (size_t at = 0; at < size && arch->decode(code + at, size - at, own.start + at, &step);
         at += step.size)
        if (step.flow != FLOW_CALL && step.target && !has_part(parts, step.target) &&
            is_inside_frame(image, step.target) && image_function_range(image, step.target, &other))
            vec_push(parts, other);
}
