#include "binary/elf/elf_symbols.h"

#include "base/cursor.h"
#include "base/strpool.h"
#include "base/text.h"
#include "binary/aliases.h"
#include "binary/demangle.h"

#define VERSION_IS_HIDDEN 0x8000

/* Symbols and their names, from a section or from the dynamic segment. */
struct symbol_source {
    Elf_Data *entries, *names;
    Elf_Data *versions; /* may be NULL */
};

/* Until names are chosen, a symbol's `order` holds its claim to be the one shown. */
enum {
    CLAIM_INDIRECT = 1, /* an IFUNC, which has the address of its resolver */
    CLAIM_STATIC = 2,   /* local in its source, and not made so by the linker */
    CLAIM_EXPORTED = 4,
    CLAIM_STRONG = 8,
    CLAIM_CURRENT = 16,  /* not kept only for old programs, as cfree is */
    CLAIM_PUBLIC = 32,   /* not a C name that the implementation keeps for itself */
    CLAIM_EXTERNAL = 64, /* exported, or hidden: lld makes those local even in a static program */
    CLAIM_FUNCTION = 128,
    CLAIM_SIZED = 256,
};

static bool is_symbol_table(const struct elf_section *section)
{
    return section->header.sh_type == SHT_SYMTAB || section->header.sh_type == SHT_DYNSYM;
}

static struct symbol_source source_in_section(struct elf_file *file, struct elf_section section)
{
    struct elf_section names = {.handle = elf_getscn(file->elf, section.header.sh_link)};
    bool is_dynamic = section.header.sh_type == SHT_DYNSYM;
    return (struct symbol_source){
        elf_section_data(section), elf_section_data(names),
        is_dynamic ? elf_section_data(elf_file_section(file, ".gnu.version")) : NULL};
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
        NULL,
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

static bool is_mangled(const char *name)
{
    return name[0] == '_' &&
           (name[1] == 'Z' || (name[1] == 'R' && name[2] && strchr("NI", name[2])));
}

static u32 claim_of_name(const GElf_Sym *entry, const char *name, bool is_outdated, bool is_in_file)
{
    int binding = GELF_ST_BIND(entry->st_info);
    const char *version = strchr(name, '@');
    bool is_hidden = GELF_ST_VISIBILITY(entry->st_other) == STV_HIDDEN;
    return (binding != STB_LOCAL ? CLAIM_EXPORTED | CLAIM_EXTERNAL
            : is_hidden          ? CLAIM_EXTERNAL
            : is_in_file         ? CLAIM_STATIC
                                 : 0U) |
           (name[0] != '_' || is_mangled(name) ? CLAIM_PUBLIC : 0U) |
           (is_outdated || (version && version[1] != '@') ? 0U : CLAIM_CURRENT) |
           (GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC ? CLAIM_INDIRECT : 0U) |
           (binding != STB_WEAK ? CLAIM_STRONG : 0U);
}

static void add_entry(struct elf_symbols *symbols, struct elf_file *file, const GElf_Sym *entry,
                      const char *name, u32 claim)
{
    int type = GELF_ST_TYPE(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    symbols->has_ada |=
        name[0] == '_' && text_starts(name, "__gnat_"); /* defined, or only called */
    if (entry->st_shndx == SHN_UNDEF || !*name || text_ends(name, "$plt") ||
        text_ends(name, "$pltgot") ||
        !(symbols->of_data ? type == STT_OBJECT && entry->st_size
                           : is_function || is_label_in_code(file, entry, name)))
        return;
    symbols->has_locals |= GELF_ST_BIND(entry->st_info) == STB_LOCAL;
    bool is_thumb = file->header.e_machine == EM_ARM && is_function;
    vec_push(&symbols->table.symbols, (struct symbol){
                                          .start = entry->st_value & ~(u64)is_thumb,
                                          .size = entry->st_size,
                                          .name = name,
                                          .order = (entry->st_size ? CLAIM_SIZED : 0U) |
                                                   (is_function ? CLAIM_FUNCTION : 0U) | claim,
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
    bool is_in_file = true; /* GNU ld lists the symbols that it has made local under no name */
    GElf_Sym entry;
    for (int i = 0; whole && gelf_getsym(source.entries, i, &entry); i++) {
        whole = entry.st_name < source.names->d_size;
        GElf_Versym version = 0;
        gelf_getversym(source.versions, i, &version);
        if (!whole)
            break;
        const char *name = names + entry.st_name;
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
            is_in_file = *name;
        add_entry(symbols, file, &entry, name,
                  claim_of_name(&entry, name, version & VERSION_IS_HIDDEN, is_in_file));
    }
    if (!whole) /* none of a damaged table can be trusted */
        symbols->table.symbols.count = before;
    return whole;
}

/* GNU ld cannot fold; lld, mold and gold can, and each signs its work. */
static bool linker_may_fold(const struct elf_file *file)
{
    const Elf_Data *comment = elf_section_data(elf_file_section(file, ".comment"));
    return elf_file_section(file, ".note.gnu.gold-version").handle ||
           (comment && (memmem(comment->d_buf, comment->d_size, "LLD ", strlen("LLD ")) ||
                        memmem(comment->d_buf, comment->d_size, "mold ", strlen("mold "))));
}

void elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file)
{
    bool has_sections = false;
    symbols->linker_may_fold |= linker_may_fold(file);
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        has_sections = true;
        symbols->has_full_table |= section.header.sh_type == SHT_SYMTAB;
        if (is_symbol_table(&section) &&
            !add_source(symbols, file, source_in_section(file, section)))
            symbols->damaged = true;
    }
    if (!has_sections)
        add_source(symbols, file, source_in_segment(file));
}

/* The C library's twins for large files, and the few names that are shorter than the usual one. */
static bool is_seldom_written(const char *name)
{
    static const char *const starts[] = {"drem", "gamma", "pthread_spin_init"};
    array_each (start, starts)
        if (text_starts(name, *start))
            return true;
    return !is_mangled(name) && text_ends(name, "64");
}

/*
 * The name that programmers write comes first: free before __libc_free and cfree, strtol before
 * strtoll. Of names that nobody writes it is the longest, as in perf.
 */
static int compare_names(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->order / CLAIM_CURRENT == b->order / CLAIM_CURRENT && (a->order & CLAIM_PUBLIC) &&
        is_seldom_written(a->name) != is_seldom_written(b->name))
        return is_seldom_written(a->name) ? 1 : -1;
    if (a->order != b->order)
        return COMPARE(b->order, a->order);
    int order =
        COMPARE(alias_without_prefix(a->name) != a->name, alias_without_prefix(b->name) != b->name);
    order = order ? order : COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
    int by_length = COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"));
    order = order ? order : a->order & CLAIM_PUBLIC ? by_length : -by_length;
    return order ? order : strcmp(a->name, b->name);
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
    symbols->shared.count = 0;
    for (size_t i = 0; i < count;) {
        size_t first = i;
        struct symbol best = items[i];
        bool is_shared = false;
        for (i++; i < count && items[i].start == best.start; i++) {
            is_shared |= !text_equal(items[i].name, best.name);
            if (compare_names(&items[i], &best) < 0)
                best = items[i];
        }
        if (!best.size && best.start < covered_to) /* a label inside a function */
            continue;
        for (; is_shared && !symbols->of_data && first < i; first++)
            vec_push(&symbols->shared, items[first]);
        covered_to = MAX(covered_to, best.start + best.size);
        drop_version(symbols, &best);
        best.name = alias_without_prefix(best.name);
        best.order = (u32)kept;
        items[kept++] = best;
    }
    symbols->table.symbols.count = kept;
    symtab_index(&symbols->table);
}

/* A weak C name is an alias; but templates and inline functions are weak too. */
static bool may_have_own_body(const struct symbol *symbol)
{
    const u32 plain = CLAIM_PUBLIC | CLAIM_STRONG;
    return is_mangled(symbol->name) || (symbol->order & plain) == plain;
}

/*
 * Nothing in a symbol table tells folded functions from a programmer's aliases. But C++ and Rust
 * have hardly any of the latter, and in C they are mostly weak, reserved or outdated. A compiler
 * folds a C function only if it is static.
 */
static bool may_be_folded(const struct elf_symbols *symbols, const struct symbol *best,
                          const struct symbol *other, struct definitions source)
{
    const u32 plain = CLAIM_SIZED | CLAIM_FUNCTION | CLAIM_PUBLIC | CLAIM_CURRENT;
    if ((other->order & plain) != plain || other->size != best->size ||
        ((best->order | other->order) & CLAIM_INDIRECT))
        return false;
    if (is_mangled(best->name) && is_mangled(other->name))
        return true;
    if (!may_have_own_body(best) || !may_have_own_body(other))
        return false;
    return symbols->linker_may_fold ||
           ((other->order & CLAIM_STATIC) && source.may_define(source.context, best) &&
            source.may_define(source.context, other));
}

static bool is_new_in(struct strpool *seen, const char *name, size_t length)
{
    size_t before = seen->entries.count;
    return strpool_id(seen, name, length) == before;
}

/* A constructor has two symbols that read the same, and a compiler adds marks such as .localalias.
 */
static bool is_new_function(struct strpool *seen, const char *name)
{
    AUTO_FREE char *readable = demangle(name);
    const char *mark = readable ? strstr(readable, " [clone") : strchr(name, '.');
    const char *shown = readable ? readable : name;
    return is_new_in(seen, shown, mark ? (size_t)(mark - shown) : strlen(shown));
}

static const char *list_aliases(struct elf_symbols *symbols, struct symbol *group, size_t count,
                                struct definitions source)
{
    AUTO_BUFFER aliases = {0};
    struct strpool names = {0}, functions = {0};
    qsort(group, count, sizeof(*group), compare_names);
    for (struct symbol *each = group; each < group + count; each++) {
        drop_version(symbols, each);
        if (!is_new_in(&names, each->name, strlen(each->name)))
            continue;
        bool is_folded = (each == group || may_be_folded(symbols, group, each, source)) &&
                         is_new_function(&functions, each->name);
        if (each != group && (each->order & CLAIM_FUNCTION))
            aliases_add(&aliases, is_folded ? ALIAS_FOLDED : ALIAS_SPELLING, each->name);
    }
    strpool_deinit(&names);
    strpool_deinit(&functions);
    return arena_strndup(&symbols->names, buffer_as_text(&aliases), aliases.count);
}

bool elf_symbols_find(struct elf_symbols *symbols, u64 address, struct definitions source,
                      struct symbol *result)
{
    struct symbol *symbol = (struct symbol *)symtab_find(&symbols->table, address, 0);
    if (!symbol)
        return false;
    if (!symbol->aliases) {
        size_t end = vec_count_up_to(&symbols->shared, start, symbol->start), first = end;
        while (first && symbols->shared.items[first - 1].start == symbol->start)
            first--;
        symbol->aliases =
            first < end ? list_aliases(symbols, &symbols->shared.items[first], end - first, source)
                        : "";
    }
    *result = *symbol;
    result->may_be_ada = symbols->has_ada;
    result->aliases = *symbol->aliases ? symbol->aliases : NULL;
    return true;
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
    symtab_deinit(&symbols->table);
    vec_deinit(&symbols->shared);
    arena_deinit(&symbols->names);
}
