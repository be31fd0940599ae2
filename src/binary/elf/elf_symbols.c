#include "binary/elf/elf_symbols.h"

#include "base/cursor.h"
#include "base/text.h"

/* Symbols and their names, from a section or from the dynamic segment. */
struct symbol_source {
    Elf_Data *entries, *names;
};

/* Until names are chosen, a symbol's `order` holds its claim to be the one shown. */
enum {
    CLAIM_GLOBAL = 1,
    CLAIM_STRONG = 2,
    CLAIM_FUNCTION = 4,
    CLAIM_SIZED = 8,
};

static bool is_symbol_table(const struct elf_section *section)
{
    return section->header.sh_type == SHT_SYMTAB || section->header.sh_type == SHT_DYNSYM;
}

static struct symbol_source source_in_section(struct elf_file *file, struct elf_section section)
{
    struct elf_section names = {.handle = elf_getscn(file->elf, section.header.sh_link)};
    return (struct symbol_source){elf_section_data(section), elf_section_data(names)};
}

/* A GNU hash table does not state the number of symbols: it is where its last chain ends. */
static u64 count_by_gnu_hash(const Elf_Data *data)
{
    struct cursor cursor = cursor_over(data->d_buf, data->d_size, false);
    u32 buckets = cursor_u32(&cursor), first = cursor_u32(&cursor), last = 0;
    cursor_array(&cursor, cursor_u32(&cursor), sizeof(u64));
    cursor_u32(&cursor);
    for (u32 i = 0; i < buckets && !cursor.failed; i++) {
        u32 start = cursor_u32(&cursor);
        last = MAX(last, start);
    }
    if (last < first)
        return first;
    cursor_array(&cursor, last - first, sizeof(u32));
    while (!(cursor_u32(&cursor) & 1) && !cursor.failed)
        last++;
    return (u64)last + 1;
}

static u64 dynamic_value(Elf_Data *dynamic, i64 tag)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(dynamic, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

static struct symbol_source source_in_segment(struct elf_file *file)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    Elf_Data *dynamic =
        segment ? elf_file_data_at(file, segment->p_vaddr, segment->p_filesz, ELF_T_DYN) : NULL;
    if (!dynamic || !file->arch)
        return (struct symbol_source){0};
    u64 gnu_hash = dynamic_value(dynamic, DT_GNU_HASH);
    Elf_Data *hash = elf_file_data_at(file, gnu_hash ? gnu_hash : dynamic_value(dynamic, DT_HASH),
                                      16 * MIB, ELF_T_BYTE);
    if (!hash || hash->d_size < 2 * sizeof(u32))
        return (struct symbol_source){0};
    u64 count = gnu_hash ? count_by_gnu_hash(hash) : load_u32((u32 *)hash->d_buf + 1, false);
    return (struct symbol_source){
        elf_file_data_at(file, dynamic_value(dynamic, DT_SYMTAB), count * sizeof(Elf64_Sym),
                         ELF_T_SYM),
        elf_file_data_at(file, dynamic_value(dynamic, DT_STRTAB), dynamic_value(dynamic, DT_STRSZ),
                         ELF_T_BYTE),
    };
}

void elf_symbols_preload(struct elf_file *file)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if (is_symbol_table(&section))
            source_in_section(file, section);
}

static bool is_label_in_code(struct elf_file *file, const GElf_Sym *entry, const char *name)
{
    GElf_Shdr section;
    return GELF_ST_TYPE(entry->st_info) == STT_NOTYPE && name[0] != '$' &&
           !text_starts(name, ".L") && !text_starts(name, ".annobin") &&
           gelf_getshdr(elf_getscn(file->elf, entry->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR) &&
           entry->st_value - section.sh_addr < section.sh_size;
}

static void add_entry(struct elf_symbols *symbols, struct elf_file *file, const GElf_Sym *entry,
                      const char *name)
{
    int type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (entry->st_shndx == SHN_UNDEF || !*name || text_ends(name, "$plt") ||
        text_ends(name, "$pltgot") ||
        !(symbols->of_data ? type == STT_OBJECT && entry->st_size
                           : is_function || is_label_in_code(file, entry, name)))
        return;
    bool is_thumb = file->header.e_machine == EM_ARM && is_function;
    vec_push(&symbols->table.symbols,
             (struct symbol){
                 .start = entry->st_value & ~(u64)is_thumb,
                 .size = entry->st_size,
                 .name = name,
                 .order = (entry->st_size ? CLAIM_SIZED : 0) | (is_function ? CLAIM_FUNCTION : 0) |
                          (binding != STB_WEAK ? CLAIM_STRONG : 0) |
                          (binding == STB_GLOBAL ? CLAIM_GLOBAL : 0),
             });
}

static bool add_source(struct elf_symbols *symbols, struct elf_file *file,
                       struct symbol_source source)
{
    if (!source.entries || !source.names || !source.names->d_size)
        return false;
    const char *names = source.names->d_buf;
    bool whole = names[0] == '\0' && names[source.names->d_size - 1] == '\0';
    size_t before = symbols->table.symbols.count;
    GElf_Sym entry;
    for (int i = 0; whole && gelf_getsym(source.entries, i, &entry); i++) {
        whole = entry.st_name < source.names->d_size;
        if (whole)
            add_entry(symbols, file, &entry, names + entry.st_name);
    }
    if (!whole) /* none of a damaged table can be trusted */
        symbols->table.symbols.count = before;
    return whole;
}

void elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file)
{
    bool has_sections = false;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        has_sections = true;
        if (is_symbol_table(&section) &&
            !add_source(symbols, file, source_in_section(file, section)))
            symbols->damaged = true;
    }
    if (!has_sections)
        add_source(symbols, file, source_in_segment(file));
}

/* Of aliases, perf shows the strongest, then the one with fewest underscores, then the longest. */
static bool is_better_name(const struct symbol *candidate, const struct symbol *best)
{
    if (candidate->order != best->order)
        return candidate->order > best->order;
    size_t underscores = strspn(candidate->name, "_"), best_underscores = strspn(best->name, "_");
    if (underscores != best_underscores)
        return underscores < best_underscores;
    size_t length = strlen(candidate->name), best_length = strlen(best->name);
    return length != best_length ? length > best_length : strcmp(candidate->name, best->name) < 0;
}

static void drop_version(struct elf_symbols *symbols, struct symbol *symbol)
{
    const char *at = strchr(symbol->name + 1, '@');
    if (at && !text_equal(at, "@plt"))
        symbol->name = arena_strndup(&symbols->names, symbol->name, (size_t)(at - symbol->name));
}

void elf_symbols_choose_names(struct elf_symbols *symbols)
{
    symtab_index(&symbols->table);
    struct symbol *items = symbols->table.symbols.items;
    size_t count = symbols->table.symbols.count, kept = 0;
    u64 covered_to = 0;
    for (size_t i = 0; i < count;) {
        struct symbol best = items[i];
        for (i++; i < count && items[i].start == best.start; i++)
            if (is_better_name(&items[i], &best))
                best = items[i];
        if (!best.size && best.start < covered_to) /* a label inside a function */
            continue;
        covered_to = MAX(covered_to, best.start + best.size);
        drop_version(symbols, &best);
        best.order = (u32)kept;
        items[kept++] = best;
    }
    symbols->table.symbols.count = kept;
    symtab_index(&symbols->table);
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
    symtab_deinit(&symbols->table);
    arena_deinit(&symbols->names);
}
