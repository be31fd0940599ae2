#include "binary/dwarf/package.h"

#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf/inflate.h"

#define INDEX_SECTION ".debug_cu_index"
#define STRING_SECTION ".debug_str.dwo"

struct dwarf_package {
    struct elf_file *file;
    buffer copy;  /* of the sections that are needed; or, for a large package, */
    Elf *mapping; /* all of it */
    char *image;
    size_t image_size;

    /* The index: a hash table of ids and row numbers, and tables with a column for each section. */
    u32 version, columns, rows, slots;
    struct cursor ids, row_numbers, kinds, offsets, sizes;
};

static const struct part {
    const char *section;
    u32 kind, since_version;
} parts[] = {
    {".debug_info.dwo", 1, 2},
    {".debug_abbrev.dwo", 3, 2},
    {".debug_str_offsets.dwo", 6, 2},
    {".debug_rnglists.dwo", 8, 5},
};

static const struct part *part_called(const char *section)
{
    array_each (part, parts)
        if (text_equal(part->section, section))
            return part;
    return NULL;
}

static bool load_image(struct dwarf_package *package)
{
    section_list sections = {0};
    bool may_map = package->file->identity.size > DWARF_MAX_SIZE_TO_READ;
    for (struct elf_section section = {0}; elf_file_next_section(package->file, &section);) {
        if (part_called(section.name) || text_equal(section.name, STRING_SECTION) ||
            text_equal(section.name, INDEX_SECTION)) {
            may_map &= !(section.header.sh_flags & SHF_COMPRESSED);
            vec_push(&sections, section);
        }
    }
    if (may_map) {
        package->mapping = elf_begin(package->file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
        package->image = elf_rawfile(package->mapping, &package->image_size);
    } else if (inflate_sections(package->file, &sections, &package->copy)) {
        package->image = (char *)package->copy.items;
        package->image_size = package->copy.count;
    }
    vec_deinit(&sections);
    return package->image != NULL;
}

/* With a debug section whose name lacks the ending, libdw would not take the image for a .dwo. */
static void hide_indexes(Elf *elf)
{
    const struct elf_file view = {.elf = elf};
    for (struct elf_section section = {0}; elf_file_next_section(&view, &section);) {
        section.header.sh_name = 0;
        if (text_starts(section.name, ".debug_") && !text_ends(section.name, ".dwo"))
            gelf_update_shdr(section.handle, &section.header);
    }
}

static bool read_index(struct dwarf_package *package)
{
    Elf *elf = elf_memory(package->image, package->image_size);
    struct cursor index = dwarf_section_bytes(elf, INDEX_SECTION);
    hide_indexes(elf);
    elf_end(elf);
    package->version = cursor_u32(&index);
    package->columns = cursor_u32(&index);
    package->rows = cursor_u32(&index);
    package->slots = cursor_u32(&index);
    u64 row_size = (u64)package->columns * sizeof(u32);
    package->ids = cursor_slice(&index, (u64)package->slots * sizeof(u64));
    package->row_numbers = cursor_slice(&index, (u64)package->slots * sizeof(u32));
    package->kinds = cursor_slice(&index, row_size);
    package->offsets = cursor_slice(&index, row_size * package->rows);
    package->sizes = cursor_slice(&index, row_size * package->rows);
    return !index.failed && (package->version == 2 || package->version == 5);
}

struct dwarf_package *dwarf_package_open(struct search_site site, const char *path)
{
    int fd = search_site_open(site, path);
    if (fd < 0)
        return NULL;
    struct dwarf_package *package = xzalloc(1, sizeof(*package));
    if ((package->file = elf_file_open(fd, path)) && load_image(package) && read_index(package))
        return package;
    diag_warn(site.search->diag, "ignoring %s: it is damaged or not a DWARF package", path);
    dwarf_package_close(package);
    return NULL;
}

void dwarf_package_close(struct dwarf_package *package)
{
    if (!package)
        return;
    elf_end(package->mapping);
    buffer_deinit(&package->copy);
    elf_file_close(package->file);
    free(package);
}

static u32 word_at(struct cursor words, u64 index)
{
    words = cursor_from(words, index * sizeof(u32));
    return cursor_u32(&words);
}

/* Counts from 1; 0 if there is none. */
static u32 find_row(const struct dwarf_package *package, u64 id)
{
    u64 mask = package->slots - 1, slot = id & mask, step = (id >> 32 & mask) | 1;
    for (u32 i = 0; i < package->slots; i++, slot = (slot + step) & mask) {
        struct cursor found = cursor_from(package->ids, slot * sizeof(u64));
        u32 row = word_at(package->row_numbers, slot);
        if (!row || cursor_u64(&found) == id)
            return row <= package->rows ? row : 0;
    }
    return 0;
}

/* libdw passes over a section that is left empty. */
static void narrow_to_row(const struct dwarf_package *package, u32 row, const struct part *part,
                          Elf_Data *data)
{
    struct cursor whole = cursor_over(data->d_buf, data->d_size, false);
    data->d_size = 0;
    for (u32 i = 0; part && package->version >= part->since_version && i < package->columns; i++) {
        if (word_at(package->kinds, i) != part->kind)
            continue;
        u64 cell = (u64)(row - 1) * package->columns + i;
        struct cursor rest = cursor_from(whole, word_at(package->offsets, cell));
        struct cursor own = cursor_slice(&rest, word_at(package->sizes, cell));
        data->d_buf = (void *)own.at;
        data->d_size = cursor_left(&own);
    }
}

bool dwarf_package_open_unit(const struct dwarf_package *package, u64 id, struct dwarf_file *unit,
                             Dwarf_Die *die)
{
    u32 row = find_row(package, id);
    if (!row || elf_file_changed(package->file) ||
        !(unit->elf = elf_memory(package->image, package->image_size)))
        return false;
    const struct elf_file view = {.elf = unit->elf};
    for (struct elf_section section = {0}; elf_file_next_section(&view, &section);) {
        Elf_Data *data = text_starts(section.name, ".debug_") ? elf_section_data(section) : NULL;
        if (data && !text_equal(section.name, STRING_SECTION))
            narrow_to_row(package, row, part_called(section.name), data);
    }
    Dwarf_CU *first;
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
    return unit->dwarf && dwarf_get_units(unit->dwarf, NULL, &first, NULL, NULL, die, NULL) == 0;
}
