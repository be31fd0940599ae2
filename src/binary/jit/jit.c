#include "binary/jit/jit.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/limits.h"

void jit_files_deinit(struct jit_files *files)
{
    fd_close(&files->map);
    fd_close(&files->dump);
    free(TAKE(files->map_path));
    free(TAKE(files->dump_path));
    vec_deinit(&files->growth);
    vec_deinit(&files->dump_growth);
}

bool jit_is_dump_path(const char *path)
{
    return fnmatch("jit-[0-9]*.dump", path_base(path), 0) == 0;
}

static bool read_whole(int fd, const char *path, const struct diag *diag, buffer *bytes)
{
    bytes->count = 0;
    bool is_too_large = lseek(fd, 0, SEEK_END) > (off_t)LARGEST_JIT_FILE;
    if (is_too_large)
        diag_warn(diag, "%s is not read: it is larger than the limit of 1 GiB", path);
    return !is_too_large && lseek(fd, 0, SEEK_SET) == 0 && file_read_rest(fd, bytes) &&
           bytes->count;
}

/* A time matters only where functions overlap. Equal strings in a table are equal pointers. */
static void clear_doubts(struct symtab *table)
{
    struct symbol *furthest = NULL; /* of those so far, the one that ends last */
    vec_each (symbol, &table->symbols) {
        bool is_untimed = symbol->is_doubtful;
        symbol->is_doubtful = is_untimed && furthest && symbol_holds(furthest, symbol->start) &&
                              (furthest->name != symbol->name || furthest->is_doubtful);
        if (symbol->is_doubtful)
            furthest->is_doubtful = true;
        if (!furthest || symbol->start + symbol->size >= furthest->start + furthest->size)
            furthest = symbol;
    }
}

struct name_table *jit_names_load(const struct jit_files *files, const struct diag *diag)
{
    if (files->map < 0 && files->dump < 0)
        return NULL;
    struct name_table *table = name_table_create();
    AUTO_BUFFER bytes = {0};
    if (read_whole(files->dump, files->dump_path, diag, &bytes) &&
        jitdump_parse(table, bytes.items, bytes.count, files))
        diag_warn(diag, "%s is damaged or cut short, so some JIT code has no name",
                  files->dump_path);
    /* A runtime that writes both says the same in each, and the jitdump says it better. */
    if (!table->symbols.symbols.count && read_whole(files->map, files->map_path, diag, &bytes)) {
        size_t size = bytes.count, bad = perf_map_parse(table, buffer_as_text(&bytes), size, files);
        if (bad)
            diag_warn(diag, "%s is damaged: %zu of its lines cannot be read", files->map_path, bad);
    }
    name_table_index(table);
    clear_doubts(&table->symbols);
    return table;
}

struct name_table *jit_names_add_read(struct name_table *table, const struct name_table *read)
{
    struct name_table rest = *read;
    struct symtab added = {0};
    table = table ? table : name_table_create();
    vec_each (symbol, &read->symbols.symbols) {
        const struct symbol *listed = symtab_find(&table->symbols, symbol->start, symbol->time);
        bool is_same = listed && listed->start == symbol->start && listed->size == symbol->size &&
                       !listed->is_doubtful;
        if (is_same && table->functions.count) /* a jitdump has its code and lines too */
            continue;
        vec_push(&added.symbols, *symbol);
        vec_last(&added.symbols)->name = is_same ? listed->name : symbol->name;
    }
    rest.symbols = added;
    name_table_merge(table, &rest);
    symtab_deinit(&added);
    return table;
}
