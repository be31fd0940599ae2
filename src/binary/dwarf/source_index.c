#include "binary/dwarf/source_index.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/strpool.h"
#include "binary/aliases.h"
#include "binary/dwarf/package.h"
#include "binary/dwarf/split_ranges.h"

#define NO_SCOPE UINT32_MAX
#define MAX_NESTING 1000

/* A function, or a call inlined into its parent. */
struct scope {
    Dwarf_Die die;
    u32 parent;
};

struct packaged_unit {
    struct dwarf_file file;
    struct split_ranges ranges;
};

struct unit {
    Dwarf_Die die;      /* has the line table */
    Dwarf_Die contents; /* has the functions: another DIE with split DWARF */
    bool is_split, indexed;
    struct packaged_unit *packaged; /* NULL unless `contents` is from a .dwp file */
    VEC(struct scope) scopes;
    struct symtab ranges; /* `order` is the scope, so that the innermost wins */
};

struct source_index {
    struct search_site site;
    const struct elf_file *binary, *file;
    struct elf_file *shared_file;
    struct dwarf_package *package;
    struct dwarf_file dwarf, shared;
    VEC(struct unit) units;
    struct symtab ranges; /* `order` is the unit, counted from the last so that the first wins */
    struct strpool paths;
    u64 held; /* of the allowance */
    bool warned, has_sought_package, is_too_large;
};

static void warn_once(struct source_index *index, const char *problem)
{
    if (!index->warned && !index->is_too_large)
        diag_warn(index->site.search->diag, "%s: %s; source lines or inline frames are missing",
                  index->file->path, problem);
    index->warned = true;
}

/* Takes from the allowance what `file`, which may be NULL, is about to cost. */
static bool may_hold(struct source_index *index, const struct elf_file *file)
{
    struct dwarf_allowance *allowance = index->site.search->allowance;
    if (!allowance)
        return true;
    u64 size = dwarf_file_source_size(file);
    index->is_too_large |= !dwarf_allowance_fits(allowance, size);
    if (index->is_too_large)
        return false;
    allowance->held += size;
    index->held += size;
    return true;
}

/* Takes `fd`. */
static bool may_hold_unopened(struct source_index *index, int fd, const char *path)
{
    struct elf_file *file = elf_file_open(fd, path);
    bool may = may_hold(index, file);
    elf_file_close(file);
    return may;
}

struct range_target {
    struct symtab *table;
    u32 order;
};

/* Linkers leave discarded functions at address 0 or 1. */
static void add_range(void *context, u64 start, u64 end)
{
    const struct range_target *target = context;
    if (start > 1 && end > start)
        vec_push(&target->table->symbols,
                 (struct symbol){.start = start, .size = end - start, .order = target->order});
}

/* Returns whether the DIE has any code. */
static bool add_ranges(struct symtab *table, const struct packaged_unit *packaged, Dwarf_Die *die,
                       u32 order)
{
    struct range_target target = {table, order};
    size_t before = table->symbols.count;
    Dwarf_Addr base, start, end;
    if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges)) /* far quicker */
        return false;
    if (packaged)
        split_ranges_list(&packaged->ranges, die, (struct range_sink){add_range, &target});
    for (ptrdiff_t at = 0; !packaged && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        add_range(&target, start, end);
    return table->symbols.count > before;
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/* Returns false if the DWARF is damaged. */
static bool index_children(struct unit *unit, Dwarf_Die *parent_die, u32 parent, unsigned depth)
{
    Dwarf_Die die;
    int status = depth < MAX_NESTING ? dwarf_child(parent_die, &die) : 1;
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (!may_hold_functions(tag) ||
            (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration)))
            continue;
        u32 scope = tag == DW_TAG_subprogram ? NO_SCOPE : parent;
        if ((tag == DW_TAG_subprogram ||
             (tag == DW_TAG_inlined_subroutine && parent != NO_SCOPE)) &&
            add_ranges(&unit->ranges, unit->packaged, &die, (u32)unit->scopes.count)) {
            vec_push(&unit->scopes, (struct scope){die, scope});
            scope = (u32)unit->scopes.count - 1;
        }
        if (!index_children(unit, &die, scope, depth + 1))
            return false;
    }
    return status > 0;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* libdw opens a .dwo file itself, from ferv's own root, and would wait for ever on a FIFO. */
static bool may_open_split_file(struct source_index *index, struct unit *unit)
{
    const char *name = string_attribute(&unit->die, DW_AT_dwo_name),
               *compiled_in = string_attribute(&unit->die, DW_AT_comp_dir);
    name = name ? name : string_attribute(&unit->die, DW_AT_GNU_dwo_name);
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", index->file->fd),
                   *own = realpath(link, NULL);
    AUTO_FREE char *beside = path_folder(own ? own : "");
    AUTO_FREE char *inside = xasprintf("%s/%s", compiled_in && *compiled_in == '/' ? "" : beside,
                                       compiled_in ? compiled_in : "");
    const char *const folders[] = {beside, inside};
    struct stat status;
    bool is_unmeasured = index->site.search->allowance && index->site.root == ROOT_OWN;
    array_each (folder, folders) {
        AUTO_FREE char *path = name ? xasprintf("%s/%s", *name == '/' ? "" : *folder, name) : NULL;
        if (!path || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
            return false;
        int fd = is_unmeasured ? file_open_confined(ROOT_OWN, path) : -1;
        is_unmeasured &= fd < 0;
        if (fd >= 0 && !may_hold_unopened(index, fd, path))
            return false;
    }
    return index->site.root == ROOT_OWN;
}

static struct dwarf_package *open_package(struct source_index *index, const struct elf_file *file)
{
    AUTO_FREE char *path = xasprintf("%s.dwp", file->path);
    if (index->site.search->allowance &&
        !may_hold_unopened(index, search_site_open(index->site, path), path))
        return NULL;
    return dwarf_package_open(index->site, path);
}

static bool open_in_package(struct source_index *index, struct unit *unit)
{
    if (!index->has_sought_package) {
        index->has_sought_package = true;
        index->package = open_package(index, index->binary);
        if (!index->package && index->file != index->binary)
            index->package = open_package(index, index->file);
    }
    struct packaged_unit packaged = {0};
    u64 id;
    if (!index->package ||
        dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0 ||
        !dwarf_package_open_unit(index->package, id, &packaged.file, &unit->contents)) {
        dwarf_file_close(&packaged.file);
        return false;
    }
    packaged.ranges = split_ranges_of(&index->dwarf, &unit->die, &packaged.file);
    unit->packaged = xclone(&packaged, sizeof(packaged));
    return true;
}

static bool open_split_file(struct source_index *index, struct unit *unit)
{
    return may_open_split_file(index, unit) &&
           dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &unit->contents, NULL, NULL, NULL) == 0 &&
           unit->contents.addr;
}

static void index_unit(struct source_index *index, struct unit *unit)
{
    unit->indexed = true;
    if (unit->is_split && !open_in_package(index, unit) && !open_split_file(index, unit))
        warn_once(index, index->package ? "its .dwp package is from another build, or lacks a unit"
                                        : "a .dwo file is missing, from another build or in a "
                                          "container, and no .dwp package is beside it");
    else if (!index_children(unit, &unit->contents, NO_SCOPE, 0))
        warn_once(index, "its debug information is damaged");
    symtab_index(&unit->ranges);
}

/* By each unit's own ranges: clang writes no .debug_aranges. */
static void list_units(struct source_index *index)
{
    Dwarf_CU *handle = NULL;
    Dwarf_Die die;
    u8 type;
    int status;
    while (
        !(status = dwarf_get_units(index->dwarf.dwarf, handle, &handle, NULL, &type, &die, NULL)))
        if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
            add_ranges(&index->ranges, NULL, &die, UINT32_MAX - (u32)index->units.count))
            vec_push(
                &index->units,
                (struct unit){.die = die, .contents = die, .is_split = type == DW_UT_skeleton});
    if (status < 0 || !index->units.count)
        warn_once(index, "its debug information is damaged");
    symtab_index(&index->ranges);
}

static bool attach_shared_file(struct source_index *index)
{
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(index->dwarf.dwarf, &name, &id);
    if (size <= 0)
        return true;
    struct build_id wanted = build_id_from(id, (size_t)size);
    index->shared_file = debug_file_find_shared(index->site, index->file, name, &wanted);
    if (!index->shared_file || !may_hold(index, index->shared_file) ||
        !dwarf_file_open(&index->shared, index->shared_file, DWARF_FOR_SOURCE))
        return false;
    dwarf_setalt(index->dwarf.dwarf, index->shared.dwarf);
    return true;
}

struct source_index *source_index_create(struct search_site site, const struct elf_file *binary,
                                         const struct elf_file *file, struct dwarf_file dwarf)
{
    struct source_index *index = xzalloc(1, sizeof(*index));
    index->site = site;
    index->binary = binary;
    index->file = file;
    index->dwarf = dwarf;
    if (!may_hold(index, file))
        return index;
    if (elf_file_changed(file)) {
        warn_once(index, "it was overwritten");
    } else if (!dwarf.dwarf) {
        warn_once(index, "its debug information cannot be read");
    } else if (!attach_shared_file(index)) {
        warn_once(index, "the file that dwz made for it cannot be found");
    } else {
        list_units(index);
        return index;
    }
    if (!index->is_too_large)
        source_index_destroy(TAKE(index));
    return index;
}

bool source_index_is_too_large(const struct source_index *index)
{
    return index->is_too_large;
}

void source_index_destroy(struct source_index *index)
{
    if (!index)
        return;
    vec_each (unit, &index->units) {
        vec_deinit(&unit->scopes);
        symtab_deinit(&unit->ranges);
        if (unit->packaged)
            dwarf_file_close(&unit->packaged->file);
        free(unit->packaged);
    }
    dwarf_package_close(index->package);
    vec_deinit(&index->units);
    symtab_deinit(&index->ranges);
    strpool_deinit(&index->paths);
    dwarf_file_close(&index->dwarf);
    dwarf_file_close(&index->shared);
    elf_file_close(index->shared_file);
    if (index->held)
        index->site.search->allowance->held -= index->held;
    free(index);
}

static u64 number_attribute(Dwarf_Die *die, unsigned name, u64 fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

static const char *function_name(Dwarf_Die *die)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    array_each (kind, kinds) {
        const char *name = string_attribute(die, *kind);
        if (name)
            return alias_without_prefix(name);
    }
    return "[unknown]";
}

static const char *full_path(struct source_index *index, struct unit *unit, const char *path)
{
    const char *folder = string_attribute(&unit->die, DW_AT_comp_dir);
    if (!path || path[0] == '/' || !folder || folder[0] != '/')
        return path;
    return strpool_printf(&index->paths, "%s/%s", folder, path);
}

static struct source_frame line_at(struct source_index *index, struct unit *unit, u64 address)
{
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(&unit->die, &lines, &count) != 0) {
        warn_once(index, "its line table is damaged");
        return (struct source_frame){0};
    }
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_frame){0};
    return (struct source_frame){NULL, full_path(index, unit, dwarf_linesrc(row, NULL, NULL)),
                                 (u32)line};
}

static struct source_frame call_site(struct source_index *index, struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    size_t count;
    u64 file = number_attribute(call, DW_AT_call_file, UINT64_MAX);
    if (dwarf_getsrcfiles(&unit->die, &files, &count) != 0 || file >= count)
        return (struct source_frame){0};
    return (struct source_frame){NULL,
                                 full_path(index, unit, dwarf_filesrc(files, file, NULL, NULL)),
                                 (u32)number_attribute(call, DW_AT_call_line, 0)};
}

static struct unit *unit_at(struct source_index *index, u64 address)
{
    const struct symbol *range = symtab_find(&index->ranges, address, 0);
    struct unit *unit = range ? &index->units.items[UINT32_MAX - range->order] : NULL;
    if (unit && !unit->indexed)
        index_unit(index, unit);
    return unit;
}

bool source_index_may_define(struct source_index *index, u64 address, const char *name)
{
    struct unit *unit = unit_at(index, address);
    Dwarf_Die die;
    if (!unit || !unit->scopes.count || dwarf_child(&unit->contents, &die) != 0)
        return true;
    size_t length = strcspn(name, "."); /* a compiler's mark may follow */
    do {
        const char *own = dwarf_tag(&die) == DW_TAG_subprogram ? function_name(&die) : "";
        if (strncmp(own, name, length) == 0 && !own[length] &&
            !dwarf_hasattr(&die, DW_AT_declaration))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

void source_index_find(struct source_index *index, u64 address, source_frames *frames)
{
    struct unit *unit = unit_at(index, address);
    if (!unit)
        return;
    struct source_frame frame = line_at(index, unit, address);
    const struct symbol *range = symtab_find(&unit->ranges, address, 0);
    struct scope *scope = range ? &unit->scopes.items[range->order] : NULL;
    bool is_known = frame.file || (scope && scope->parent != NO_SCOPE);
    for (; scope && scope->parent != NO_SCOPE; scope = &unit->scopes.items[scope->parent]) {
        frame.function = function_name(&scope->die);
        vec_push(frames, frame);
        frame = call_site(index, unit, &scope->die);
    }
    if (is_known)
        vec_push(frames, frame);
}

static void list_inlined_in(struct unit *unit, const struct inlined_sink *sink)
{
    vec_each (range, &unit->ranges.symbols) {
        struct scope *scope = &unit->scopes.items[range->order];
        if (scope->parent != NO_SCOPE)
            sink->add(sink->context, function_name(&scope->die), range->start);
    }
}

void source_index_list_inlined(struct source_index *index, u64 address,
                               const struct inlined_sink *sink)
{
    const struct unit *only = address ? unit_at(index, address) : NULL;
    vec_each (unit, &index->units) {
        if (address && unit != only)
            continue;
        if (!unit->indexed)
            index_unit(index, unit);
        list_inlined_in(unit, sink);
    }
}
