#include "capture/probes/named/points.h"

#include <dwarf.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/entry_points.h"

#define DEEPEST_SCOPE 256

struct error *probed_file_open(struct probed_file *file, const char *path,
                               const struct debug_search *search)
{
    *file = (struct probed_file){.search = search,
                                 .binary = elf_file_open(file_open_confined(ROOT_OWN, path), path)};
    if (!file->binary)
        return error_remedy(error_new("cannot probe %s: it is not a readable ELF file", path),
                            "Give the path of a program or library.");
    if (!elf_file_section(file->binary, ".debug_info").handle)
        file->debug = debug_file_find((struct search_site){search, ROOT_OWN}, file->binary);
    const struct elf_file *source = file->debug ? file->debug : file->binary;
    if (elf_file_section(source, ".debug_info").handle)
        file->dwarf = dwarf_begin(source->fd, DWARF_C_READ);
    return NULL;
}

void probed_file_close(struct probed_file *file)
{
    dwarf_end(file->dwarf);
    elf_file_close(file->debug);
    elf_file_close(file->binary);
}

struct error *probed_file_needs_dwarf(const struct probed_file *file, const char *what)
{
    return file->dwarf ? NULL
                       : error_remedy(error_new("%s has no debug information, which %s needs",
                                                file->binary->path, what),
                                      "Build it with -g, or install its debug package.");
}

struct function_walk {
    void (*visit)(void *context, const GElf_Sym *entry, const char *name);
    void *context;
};

/* libdw's own takes file 0 for none, but in DWARF 5 that is the unit's source, and clang uses it.
 */
static const char *declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    Dwarf_Half version;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (!number && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number, NULL, NULL);
}

static bool pass_function(void *context, const GElf_Sym *entry, const char *name)
{
    const struct function_walk *walk = context;
    int type = GELF_ST_TYPE(entry->st_info);
    if ((type == STT_FUNC || type == STT_GNU_IFUNC) && entry->st_shndx != SHN_UNDEF && *name)
        walk->visit(walk->context, entry, name);
    return false;
}

static void visit_functions(const struct probed_file *file, struct function_walk walk)
{
    elf_file_visit_symbols(file->binary, pass_function, &walk);
    elf_file_visit_symbols(file->debug, pass_function, &walk);
}

static void add_name(void *names, UNUSED const GElf_Sym *entry, const char *name)
{
    vec_push((string_vec *)names, xstrndup(name, strcspn(name, "@")));
}

void probed_file_list_functions(const struct probed_file *file, string_vec *names)
{
    visit_functions(file, (struct function_walk){add_name, names});
}

struct holder {
    u64 address, start;
    const char *name;
};

/* Of aliases it takes the shortest, as malloc and not __libc_malloc. */
static void note_holder(void *context, const GElf_Sym *entry, const char *name)
{
    struct holder *holder = context;
    if (holder->address - entry->st_value < MAX(entry->st_size, 1) &&
        (!holder->name || strlen(name) < strlen(holder->name)))
        *holder = (struct holder){holder->address, entry->st_value, name};
}

const char *probed_file_function_at(const struct probed_file *file, u64 address, u64 *start)
{
    struct holder holder = {.address = address};
    visit_functions(file, (struct function_walk){note_holder, &holder});
    *start = holder.start;
    return holder.name;
}

typedef VEC(Dwarf_Die) function_nest;

/* Appends the real function at an address, and then the inlined copies there, inwards. */
static bool descend(Dwarf_Die *parent, u64 address, function_nest *nest, unsigned depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_SCOPE)
        return false;
    children_each (&child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_namespace && descend(&child, address, nest, depth + 1))
            return true;
        if (tag == DW_TAG_namespace || dwarf_haspc(&child, address) != 1)
            continue;
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            vec_push(nest, child);
        descend(&child, address, nest, depth + 1);
        return true;
    }
    return false;
}

static bool next_unit(const struct probed_file *file, Dwarf_CU **position, Dwarf_Die *unit)
{
    return file->dwarf &&
           dwarf_get_units(file->dwarf, *position, position, NULL, NULL, unit, NULL) == 0;
}

/* Some compilers write no table of the units' addresses. */
static struct probe_point point_in_function(const struct probed_file *file, u64 address,
                                            const char *function, bool is_entry)
{
    struct probe_point point = {.address = address, .function = function, .is_entry = is_entry};
    function_nest nest = {0};
    Dwarf_Die unit;
    if (file->dwarf && dwarf_addrdie(file->dwarf, address, &unit))
        descend(&unit, address, &nest, 0);
    for (Dwarf_CU *at = NULL; !nest.count && next_unit(file, &at, &unit);)
        if (dwarf_haspc(&unit, address) == 1)
            descend(&unit, address, &nest, 0);
    if ((point.has_scope = nest.count))
        point.scope = point.frame = nest.items[0];
    vec_deinit(&nest);
    return point;
}

static bool is_called(Dwarf_Die *die, const char *name)
{
    const char *own = dwarf_diename(die);
    return own && text_equal(own, name);
}

static bool path_ends_in(const char *path, const char *end)
{
    if (text_starts(end, "./"))
        end += strlen("./");
    return path && text_ends(path, end) &&
           (strlen(path) == strlen(end) || path[strlen(path) - strlen(end) - 1] == '/');
}

/* A path in the line table may count from the folder in which the compiler ran. */
static char *whole_path(Dwarf_Die *unit, const char *path)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return *path != '/' && folder && *folder == '/' ? xasprintf("%s/%s", folder, path)
                                                    : xstrdup(path);
}

char *probed_file_line_at(const struct probed_file *file, u64 address, const char *suffix)
{
    struct probe_point point = point_in_function(file, address, NULL, false);
    Dwarf_Die unit;
    Dwarf_Addr entry;
    int first, line;
    if (!point.has_scope || !dwarf_diecu(&point.frame, &unit, NULL, NULL))
        return NULL;
    const char *name = dwarf_diename(&point.frame), *source = declaring_file(&point.frame);
    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    if (!name || !source || dwarf_decl_line(&point.frame, &first) != 0 ||
        dwarf_lineno(row, &line) != 0)
        return NULL;
    AUTO_FREE char *path = whole_path(&unit, source);
    if (dwarf_entrypc(&point.frame, &entry) == 0 && entry == address)
        return xasprintf("%s%s@%s", name, suffix, path);
    function_nest nest = {0};
    descend(&unit, address, &nest, 0);
    bool is_own = nest.count == 1 && line >= first;
    vec_deinit(&nest);
    if (!is_own)
        return NULL;
    return line == first ? xasprintf("%s%s@%s", name, suffix, path)
                         : xasprintf("%s:%d@%s", name, line - first, path);
}

struct point_search {
    const struct probed_file *file;
    const struct probe_spec *spec;
    probe_points *points;
};

static void add_point(const struct point_search *search, struct probe_point point)
{
    const struct probe_spec *spec = search->spec;
    vec_each (known, search->points)
        if (known->address == point.address)
            return;
    if (elf_file_has_code_at(search->file->binary, point.address) &&
        (!spec->file ||
         (point.has_scope && path_ends_in(declaring_file(&point.scope), spec->file))))
        vec_push(search->points, point);
}

static void add_if_matching(void *context, const GElf_Sym *entry, const char *name)
{
    const struct point_search *search = context;
    if (GELF_ST_TYPE(entry->st_info) == STT_FUNC && !strstr(name, ".cold") &&
        !strstr(name, ".part.") && fnmatch(search->spec->function, name, 0) == 0)
        add_point(search, point_in_function(search->file, entry->st_value, name, true));
}

static bool find_entry(Dwarf_Die *die, u64 *address)
{
    Dwarf_Addr entry, base, end;
    bool is_found =
        dwarf_entrypc(die, &entry) == 0 || dwarf_ranges(die, 0, &base, &entry, &end) > 0;
    *address = is_found ? entry : 0;
    return is_found;
}

/* A copy inside the function itself is a part that the compiler has split off and put back. */
static void add_inlined(const struct point_search *search, Dwarf_Die *parent, Dwarf_Die *frame,
                        unsigned depth)
{
    const char *name = search->spec->function;
    Dwarf_Die child;
    children_each (&child, parent) {
        int tag = dwarf_tag(&child);
        u64 address;
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine &&
            tag != DW_TAG_lexical_block && tag != DW_TAG_namespace)
            continue;
        if (tag == DW_TAG_namespace || !is_called(&child, name)) {
            if (depth < DEEPEST_SCOPE)
                add_inlined(search, &child, tag == DW_TAG_subprogram ? &child : frame, depth + 1);
        } else if (tag == DW_TAG_inlined_subroutine && frame && find_entry(&child, &address)) {
            add_point(search, (struct probe_point){address, name, false, true, child, *frame});
        }
    }
}

static struct error *add_offset(const struct point_search *search, u64 entry)
{
    const struct probe_spec *spec = search->spec;
    u64 start, address = entry + spec->offset;
    if (spec->offset && (!probed_file_function_at(search->file, address, &start) || start != entry))
        return error_new("%s lies beyond the end of %s", spec->point, spec->function);
    add_point(search, point_in_function(search->file, address, spec->function, !spec->offset));
    return NULL;
}

static struct error *find_by_name(const struct point_search *search, bool with_inlined)
{
    const struct probed_file *file = search->file;
    u64_vec offsets = {0};
    struct error *error =
        entry_points_find(file->binary->path, search->spec->function, file->search, &offsets);
    bool is_absent = !offsets.count;
    u64 address;
    for (size_t i = 0; i < offsets.count && !error; i++)
        if (elf_file_address_of(file->binary, offsets.items[i], &address))
            error = add_offset(search, address);
    vec_deinit(&offsets);
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; with_inlined && next_unit(file, &at, &unit);)
        add_inlined(search, &unit, NULL, 0);
    if (is_absent && search->points->count)
        error_destroy(TAKE(error));
    return error;
}

struct line_walk {
    const struct probed_file *file;
    const char *source;   /* the end of its path */
    const char *function; /* NULL for any */
    u64 line;             /* 0 for any */
    void (*visit)(void *context, const struct probe_point *point, u64 line, const char *path);
    void *context;
};

/* A caller's line may lie where an inlined copy starts. It is of the function declared last before
 * it. */
static bool place_line(Dwarf_Die *unit, const char *path, int line, struct probe_point *point)
{
    function_nest nest = {0};
    int latest = 0, declared;
    descend(unit, point->address, &nest, 0);
    if ((point->has_scope = nest.count))
        point->scope = point->frame = nest.items[0];
    vec_each (function, &nest)
        if (dwarf_decl_line(function, &declared) == 0 && declared <= line && declared >= latest &&
            path_ends_in(declaring_file(function), path_base(path))) {
            latest = declared;
            point->scope = *function;
        }
    vec_deinit(&nest);
    return point->has_scope;
}

static void visit_row(const struct line_walk *walk, Dwarf_Die *unit, Dwarf_Line *row)
{
    bool is_statement, is_end;
    Dwarf_Addr address;
    int line;
    if (dwarf_lineno(row, &line) != 0 || (walk->line && (u64)line != walk->line) ||
        dwarf_linebeginstatement(row, &is_statement) != 0 || !is_statement ||
        dwarf_lineendsequence(row, &is_end) != 0 || is_end || dwarf_lineaddr(row, &address) != 0 ||
        !dwarf_linesrc(row, NULL, NULL))
        return;
    AUTO_FREE char *path = whole_path(unit, dwarf_linesrc(row, NULL, NULL));
    struct probe_point point = {.address = address};
    if (!path_ends_in(path, walk->source) || !elf_file_has_code_at(walk->file->binary, address) ||
        !place_line(unit, path, line, &point))
        return;
    point.function = dwarf_diename(&point.scope);
    if (point.function && (!walk->function || text_equal(point.function, walk->function)))
        walk->visit(walk->context, &point, (u64)line, path);
}

static void visit_lines(const struct line_walk *walk)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; next_unit(walk->file, &at, &unit);) {
        Dwarf_Lines *rows;
        size_t count = 0;
        if (dwarf_getsrclines(&unit, &rows, &count) == 0)
            for (size_t i = 0; i < count; i++)
                visit_row(walk, &unit, dwarf_onesrcline(rows, i));
    }
}

/* A line has one probe in each copy of its function, at its first instruction. */
static void add_line_point(void *points, const struct probe_point *point, UNUSED u64 line,
                           UNUSED const char *path)
{
    vec_each (known, (probe_points *)points) {
        if (known->scope.addr != point->scope.addr)
            continue;
        *known = point->address < known->address ? *point : *known;
        return;
    }
    vec_push((probe_points *)points, *point);
}

/* Narrows the walk to the spec's function, if it has one, and gives that function's first line. */
static struct error *aim(struct line_walk *walk, const struct probe_spec *spec, u64 *first)
{
    TRY(probed_file_needs_dwarf(walk->file, "a line"));
    walk->source = spec->file;
    if (!spec->function)
        return NULL;
    probe_points entries = {0};
    struct probe_spec plain = {
        .point = spec->point, .function = spec->function, .file = spec->file};
    struct error *error = find_by_name(&(struct point_search){walk->file, &plain, &entries}, true);
    int line = 0;
    vec_each (entry, &entries)
        if (!walk->function && entry->has_scope && declaring_file(&entry->scope) &&
            dwarf_decl_line(&entry->scope, &line) == 0) {
            walk->function = dwarf_diename(&entry->scope);
            walk->source = declaring_file(&entry->scope);
        }
    vec_deinit(&entries);
    *first = (u64)line;
    if (error || walk->function)
        return error;
    return error_new("the debug information has no lines for %s", spec->function);
}

static struct error *find_by_line(const struct point_search *search)
{
    struct line_walk walk = {
        .file = search->file, .visit = add_line_point, .context = search->points};
    u64 first = 0, entry;
    TRY(aim(&walk, search->spec, &first));
    walk.line = first + search->spec->line;
    visit_lines(&walk);
    vec_each (point, search->points)
        point->is_entry = find_entry(&point->frame, &entry) && entry == point->address &&
                          point->scope.addr == point->frame.addr;
    if (search->points->count)
        return NULL;
    return error_remedy(error_new("no code starts at %s", search->spec->point),
                        "'ferv probe -x %s -L %s' numbers the lines that can take a probe.",
                        search->file->binary->path,
                        search->spec->function ? search->spec->function : search->spec->file);
}

struct error *probe_points_find(const struct probed_file *file, const struct probe_spec *spec,
                                bool with_inlined, probe_points *points)
{
    struct point_search search = {file, spec, points};
    u64 address;
    if (spec->line)
        return find_by_line(&search);
    if (spec->file)
        TRY(probed_file_needs_dwarf(file, "@FILE"));
    if (text_starts(spec->function, "0x") && text_to_u64(spec->function, &address))
        add_point(&search, point_in_function(file, address + spec->offset, spec->function, false));
    else if (text_is_glob(spec->function) && spec->offset)
        return error_usage("an offset cannot follow the wildcard in '%s'", spec->point);
    else if (text_is_glob(spec->function))
        visit_functions(file, (struct function_walk){add_if_matching, &search});
    else
        TRY(find_by_name(&search, with_inlined && !spec->at_return && !spec->offset));
    if (points->count)
        return NULL;
    return error_remedy(error_new("%s has no code at '%s'", file->binary->path, spec->point),
                        "'ferv probe -x %s -F' lists its functions.", file->binary->path);
}

static void add_line(void *context, UNUSED const struct probe_point *point, u64 line,
                     const char *path)
{
    struct probe_lines *lines = context;
    lines->path = lines->path ? lines->path : xstrdup(path);
    if (text_equal(path, lines->path) && line >= lines->first)
        vec_push(&lines->lines, line);
}

struct error *probe_lines_find(const struct probed_file *file, const struct probe_spec *spec,
                               struct probe_lines *lines)
{
    struct line_walk walk = {.file = file, .visit = add_line, .context = lines};
    TRY(aim(&walk, spec, &lines->first));
    visit_lines(&walk);
    return lines->lines.count
               ? NULL
               : error_new("%s has no code from %s", file->binary->path, walk.source);
}
