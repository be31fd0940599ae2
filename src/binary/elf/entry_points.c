#include "binary/elf/entry_points.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/elf/elf_file.h"

struct lookup {
    const struct elf_file *binary;
    struct nearest nearest;
    u64_vec *offsets;
    bool is_indirect;
};

static bool is_called(struct lookup *lookup, const char *symbol)
{
    const char *name = lookup->nearest.word;
    AUTO_FREE char *bare = xstrndup(symbol, strcspn(symbol, "@"));
    AUTO_FREE char *readable = demangle(bare);
    if (text_equal(bare, name) || text_equal(symbol, name) ||
        (readable && text_equal(readable, name)))
        return true;
    char *shown = readable ? readable : bare;
    if (strstr(shown, ".cold"))
        return false;
    shown[strcspn(shown, readable ? "(" : ".")] =
        '\0'; /* a compiler's clone is still the function */
    nearest_offer(&lookup->nearest, shown);
    return text_equal(shown, name) && !strstr(symbol, ".part.");
}

static void add_offset(u64_vec *offsets, u64 offset)
{
    vec_each (known, offsets)
        if (*known == offset)
            return;
    vec_push(offsets, offset);
}

bool elf_file_visit_symbols(const struct elf_file *file, symbol_visitor *visit, void *context)
{
    for (struct elf_section section = {0}; file && elf_file_next_section(file, &section);) {
        if (section.header.sh_type != SHT_SYMTAB && section.header.sh_type != SHT_DYNSYM)
            continue;
        GElf_Sym entry;
        Elf_Data *data = elf_section_data(section);
        for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
            const char *name = elf_strptr(file->elf, section.header.sh_link, entry.st_name);
            if (name && visit(context, &entry, name))
                return true;
        }
    }
    return false;
}

static bool look_at_symbol(void *context, const GElf_Sym *entry, const char *name)
{
    struct lookup *lookup = context;
    int type = GELF_ST_TYPE(entry->st_info);
    u64 offset;
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry->st_shndx == SHN_UNDEF ||
        !is_called(lookup, name))
        return false;
    lookup->is_indirect |= type == STT_GNU_IFUNC;
    if (elf_file_offset_of(lookup->binary, entry->st_value, &offset))
        add_offset(lookup->offsets, offset);
    return false;
}

static bool is_chooser_at(void *address, const GElf_Sym *entry, UNUSED const char *name)
{
    return GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC && entry->st_value == *(u64 *)address;
}

bool entry_point_is_chooser(const struct elf_file *file, u64 address)
{
    return elf_file_visit_symbols(file, is_chooser_at, &address);
}

struct use_search {
    const char *const *names;
    bool is_static;
};

static bool is_use(void *context, const GElf_Sym *entry, const char *symbol)
{
    const struct use_search *search = context;
    if (entry->st_shndx != SHN_UNDEF && !search->is_static)
        return false;
    for (const char *const *name = search->names; *name; name++)
        if (text_starts(symbol, *name) && strchr("@", symbol[strlen(*name)]))
            return true;
    return false;
}

bool entry_points_are_used(const struct elf_file *file, const char *const *names)
{
    bool is_static =
        !elf_file_segment(file, PT_INTERP) && !elf_file_section(file, ".gnu.version").handle;
    return elf_file_visit_symbols(file, is_use, &(struct use_search){names, is_static});
}

struct error *entry_points_find(const char *path, const char *name,
                                const struct debug_search *search, u64_vec *offsets)
{
    struct elf_file *binary = elf_file_open(file_open_confined(ROOT_OWN, path), path);
    if (!binary)
        return error_remedy(error_new("cannot probe %s: it is not a readable ELF file", path),
                            "Give the path of a program or library.");
    struct lookup lookup = {.binary = binary, .offsets = offsets};
    nearest_init(&lookup.nearest, name);
    struct elf_file *debug = debug_file_find((struct search_site){search, ROOT_OWN}, binary);
    elf_file_visit_symbols(binary, look_at_symbol, &lookup);
    elf_file_visit_symbols(debug, look_at_symbol, &lookup);
    elf_file_close(debug);
    elf_file_close(binary);
    AUTO_FREE char *suggestion = nearest_finish(&lookup.nearest, "");
    if (lookup.is_indirect)
        return error_remedy(
            error_new("cannot probe %s: it only chooses among several functions", name),
            "Probe the one that 'ferv report' shows for this CPU.");
    if (!offsets->count)
        return error_remedy(error_new("%s has no function '%s'", path, name),
                            "%sA function that was inlined or stripped cannot be probed.",
                            suggestion);
    return NULL;
}
