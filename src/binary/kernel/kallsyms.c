#include "binary/kernel/kallsyms.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/text.h"

#define BLOCK_SIZE (64 * KIB)
#define KERNEL_PAGE (4 * KIB)
/* No kernel function is this long: a longer gap to the next symbol is other memory. */
#define MAX_FUNCTION_SIZE (256 * KIB)

struct line {
    u64 address;
    char type;
    const char *name;
};

struct kernel_provider {
    struct name_provider provider;
    const struct kallsyms *symbols;
    u64 shift;
};

/* "ffffffff81000000 T name\t[module]", changed in place. */
static bool parse_line(char *text, struct line *line)
{
    char *rest = text;
    /* strtoull() would take longer than all the rest of the parsing. */
    for (line->address = 0; isxdigit((u8)*rest); rest++)
        line->address = line->address << 4 | (u64)((*rest & 0xf) + (*rest > '9' ? 9 : 0));
    if (rest == text || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return false;
    line->type = rest[1];
    line->name = rest + 3;
    *strchrnul(rest + 3, '\t') = '\0';
    return true;
}

/* The first letters rule out nearly all of 100,000 names, at no call. */
static bool is_mark(const struct line *line, const char *mark)
{
    return line->name[0] == mark[0] && line->name[1] == mark[1] && text_equal(line->name, mark);
}

static bool is_function(const struct line *line)
{
    return strchr("tTwW", line->type) && !is_mark(line, "_etext") && !is_mark(line, "_einittext");
}

/*
 * Of aliases, a global name is shown before a local one, and a plain one before "__name". A system
 * call with no arguments has one entry for 64-bit and 32-bit programs, and is named for the first.
 */
static u32 claim_of(const struct line *line)
{
    size_t underscores = strspn(line->name, "_");
    size_t length = text_starts(line->name, "__ia32_") ? 0 : strlen(line->name);
    u32 strength = line->type == 'T' ? 3 : line->type == 't' ? 2 : 1;
    if (!is_function(line))
        return 0;
    return strength << 16 | (u32)(15 - MIN(underscores, 15)) << 8 | (u32)MIN(length, 255);
}

/* The file gives no sizes, so each function lasts until the next symbol of any kind. */
static void give_sizes(struct symtab *table)
{
    symtab_index(table);
    struct symbol *items = table->symbols.items;
    size_t count = table->symbols.count, kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct symbol symbol = items[i];
        symbol.size = i + 1 < count ? items[i + 1].start - symbol.start : UINT64_MAX;
        if (symbol.size > MAX_FUNCTION_SIZE)
            symbol.size = KERNEL_PAGE;
        if (symbol.size && symbol.order)
            items[kept++] = symbol;
    }
    table->symbols.count = kept;
    symtab_index(table);
}

/* Settling aliases as they come leaves the table sorted, unless modules are loaded. */
static void add_line(struct kallsyms *symbols, const struct line *line)
{
    struct symtab *table = &symbols->table;
    struct symbol symbol = {.start = line->address, .order = claim_of(line)};
    if (symbol.order) /* the others only end a function */
        symbol.name = arena_strndup(&symbols->names, line->name, strlen(line->name));
    if (!table->symbols.count || vec_last(&table->symbols)->start != symbol.start)
        vec_push(&table->symbols, symbol);
    else if (vec_last(&table->symbols)->order <= symbol.order)
        *vec_last(&table->symbols) = symbol;
}

static void add_lines(struct kallsyms *symbols, char *rest)
{
    struct line line;
    for (char *text; (text = text_next_line(&rest));) {
        /* __pfx_ symbols mark the padding before a function, and $x the start of ARM code. */
        if (!parse_line(text, &line) || !line.address || line.name[0] == '$' ||
            (line.name[0] == '_' && text_starts(line.name, "__pfx_")))
            continue;
        if (is_mark(&line, "_text"))
            symbols->text_start = line.address;
        else if (is_mark(&line, "_stext"))
            symbols->stext = line.address;
        add_line(symbols, &line);
    }
}

void kallsyms_parse(struct kallsyms *symbols, char *text)
{
    add_lines(symbols, text);
    give_sizes(&symbols->table);
}

/* Block by block, as the names that are kept are a quarter of the text. */
static bool read_lines(struct kallsyms *symbols, int fd)
{
    AUTO_BUFFER text = {0};
    for (;;) {
        vec_reserve(&text, BLOCK_SIZE);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, text.items + text.count, BLOCK_SIZE));
        if (got <= 0) {
            add_lines(symbols, buffer_as_text(&text));
            return got == 0;
        }
        u8 *end = memrchr(text.items + text.count, '\n', (size_t)got);
        text.count += (size_t)got;
        if (!end)
            continue;
        *end++ = '\0';
        add_lines(symbols, (char *)text.items);
        text.count -= (size_t)(end - text.items);
        memmove(text.items, end, text.count);
    }
}

bool kallsyms_load(struct kallsyms *symbols, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !read_lines(symbols, fd))
        symbols->table.symbols.count = 0;
    give_sizes(&symbols->table);
    return symbols->table.symbols.count != 0;
}

void kallsyms_deinit(struct kallsyms *symbols)
{
    arena_deinit(&symbols->names);
    symtab_deinit(&symbols->table);
}

static bool provide_symbol(struct name_provider *self, u64 offset, u64 time, struct symbol *symbol)
{
    const struct kernel_provider *kernel = (struct kernel_provider *)self;
    if (!provider_find_in(&kernel->symbols->table, offset + kernel->shift, time, symbol))
        return false;
    symbol->start -= kernel->shift;
    symbol->order = 0;
    return true;
}

static void destroy_provider(struct name_provider *self)
{
    free(self);
}

struct name_provider *kallsyms_provider_create(const struct kallsyms *symbols, u64 shift)
{
    static const struct name_provider_ops ops = {provide_symbol, NULL, NULL, destroy_provider};
    struct kernel_provider kernel = {{.ops = &ops}, symbols, shift};
    return xclone(&kernel, sizeof(kernel));
}

/* Of the first line that ends so. It reads no further than `reach`. */
static u64 find_address(const char *ending, size_t reach)
{
    AUTO_CLOSE int fd = open(KALLSYMS_LIVE, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER text = {0};
    while (fd >= 0 && text.count < reach) {
        size_t searched = text.count - MIN(text.count, strlen(ending));
        ssize_t got = read(fd, buffer_append(&text, KERNEL_PAGE), KERNEL_PAGE);
        if (got <= 0)
            break;
        text.count -= KERNEL_PAGE - (size_t)got;
        const char *start = buffer_as_text(&text), *at = strstr(start + searched, ending);
        if (!at)
            continue;
        while (at > start && at[-1] != '\n')
            at--;
        return strtoull(at, NULL, 16);
    }
    return 0;
}

/* It is among the first lines, after the per-CPU variables on older kernels. */
static u64 early_address(const char *name)
{
    AUTO_FREE char *ending = xasprintf(" T %s\n", name);
    return find_address(ending, 256 * KIB);
}

u64 kernel_text_end(void)
{
    return find_address(" _etext\n", SIZE_MAX);
}

u64 kernel_text_address(void)
{
    return early_address("_stext");
}

bool kernel_lies_at(const char *reference_name, u64 address)
{
    return address && early_address(reference_name) == address;
}

static struct build_id read_notes(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER notes = {0};
    if (fd < 0 || !file_read_rest(fd, &notes))
        return (struct build_id){0};
    return build_id_from_notes(notes.items, notes.count);
}

struct build_id kernel_build_id(void)
{
    return read_notes("/sys/kernel/notes");
}

struct build_id kernel_module_build_id(const struct kernel_module *module)
{
    AUTO_FREE char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", module->name);
    return read_notes(path);
}

void kernel_modules_read(kernel_modules *modules)
{
    AUTO_FREE char *text = file_read_text("/proc/modules");
    char *rest = text;
    /* "name size users dependants state address" */
    for (char *line; (line = text_next_line(&rest));) {
        struct kernel_module module = {0};
        size_t length = strcspn(line, " ");
        const char *address = strstr(line, " 0x");
        memcpy(module.name, line, MIN(length, sizeof(module.name) - 1));
        module.size = strtoull(line + length, NULL, 10);
        module.start = address ? strtoull(address, NULL, 16) : 0;
        if (module.start)
            vec_push(modules, module);
    }
}
