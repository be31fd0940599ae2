#include "capture/heap/own_allocators.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/elf_file.h"

/* A function that tells what a file holds. The first row that matches counts. */
static const struct mark {
    const char *function;
    const char *allocator; /* NULL for libc and its loader */
    bool is_known;         /* nothing else in the file calls it */
} marks[] = {
    {"__libc_start_main", NULL, true},
    {"_dl_debug_state", NULL, true},
    {"__sanitizer_get_allocated_size", "a sanitizer's allocator", true},
    {"mallocx", "jemalloc", true},
    {"je_mallocx", "jemalloc", true},
    {"je_malloc", "jemalloc", true},
    {"_rjem_malloc", "jemalloc", true},
    {"_rjem_mallocx", "jemalloc", true},
    {"tc_malloc", "tcmalloc", true},
    {"TCMallocInternalMalloc", "tcmalloc", true},
    {"mi_malloc", "mimalloc", true},
    {"mi_malloc_aligned", "mimalloc", true},
    {"scalable_malloc", "TBB's allocator", true},
    {"rpmalloc", "rpmalloc", true},
    {"dlmalloc", "dlmalloc", true},
    {"GC_malloc", "the Boehm collector", true},
    {"malloc", "malloc", false},
};

#define NO_MARK (marks + ARRAY_SIZE(marks))

static const struct mark *first_mark(const struct elf_file *file, struct elf_section table)
{
    const struct mark *first = NO_MARK;
    Elf_Data *symbols = elf_section_data(table);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        const char *name = elf_strptr(file->elf, table.header.sh_link, symbol.st_name);
        for (const struct mark *mark = marks; name && mark < first; mark++)
            if (name[0] == mark->function[0] && name[1] == mark->function[1] &&
                text_equal(name, mark->function))
                first = mark;
    }
    return first;
}

/* Whether it was linked with -Bsymbolic. */
static bool binds_to_itself(const struct elf_file *file)
{
    Elf_Data *entries = elf_section_data(elf_file_section(file, ".dynamic"));
    GElf_Dyn entry;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == DT_SYMBOLIC ||
            (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_SYMBOLIC)))
            return true;
    return false;
}

static const char *allocator_in(const struct elf_file *file, bool is_followed)
{
    if (elf_file_section(file, ".go.buildinfo").handle)
        return "Go's allocator";
    struct elf_section all = elf_file_section(file, ".symtab");
    const struct mark *mark =
        first_mark(file, all.handle ? all : elf_file_section(file, ".dynsym"));
    if (mark == NO_MARK || (is_followed && (mark->is_known || !binds_to_itself(file))))
        return NULL;
    return mark->allocator;
}

/* `is_followed` says that the library stands before what the file exports. */
static const char *own_allocator_of(const char *path, bool is_followed)
{
    /* The loader has a small malloc for its own start, and may be stripped of other names. */
    if (text_starts(path_base(path), "ld-"))
        return NULL;
    struct elf_file *file = elf_file_open(file_open_confined(ROOT_OWN, path), path);
    const char *allocator = file ? allocator_in(file, is_followed) : NULL;
    elf_file_close(file);
    return allocator;
}

struct examined_file {
    struct {
        const char *path;
        u64 is_followed;
    } key;
    const char *allocator;
};

typedef TABLE(struct examined_file) examined_files;

static void note_own_allocators(struct omissions *omissions, const struct program *program,
                                examined_files *files)
{
    vec_each (record, &program->records) {
        if (!record_is_mmap(record) || *record->mmap.path != '/')
            continue;
        bool is_new;
        struct examined_file wanted = {.key = {strpool_add(&omissions->names, record->mmap.path),
                                               program_follows(program, record->mmap.start)}};
        struct examined_file *file = table_add(files, wanted.key, &is_new);
        if (is_new)
            file->allocator = own_allocator_of(file->key.path, file->key.is_followed);
        if (!file->allocator)
            continue;
        const char *name = path_base(file->key.path);
        AUTO_FREE char *detail = text_starts(name, program->comm)
                                     ? xstrdup(file->allocator)
                                     : xasprintf("%s of %s", file->allocator, name);
        omissions_add(omissions, OBSTACLE_OWN_ALLOCATOR, program->comm, program->pid, detail);
    }
}

void own_allocators_list(const struct programs *programs, struct omissions *omissions)
{
    examined_files files = {0};
    vec_each (program, &programs->all)
        if ((*program)->followed.count)
            note_own_allocators(omissions, *program, &files);
    table_deinit(&files);
}
