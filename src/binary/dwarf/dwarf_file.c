#include "binary/dwarf/dwarf_file.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/inflate.h"

/* "info" for ".debug_info" and ".zdebug_info"; NULL for other sections. */
static const char *debug_section_kind(const char *name)
{
    if (text_starts(name, ".debug_"))
        return name + strlen(".debug_");
    return text_starts(name, ".zdebug_") ? name + strlen(".zdebug_") : NULL;
}

bool dwarf_file_present(const struct elf_file *file, enum dwarf_purpose purpose)
{
    for (struct elf_section section = {0}; file && elf_file_next_section(file, &section);) {
        const char *kind = debug_section_kind(section.name);
        if (kind && text_equal(kind, purpose == DWARF_FOR_FRAMES ? "frame" : "info"))
            return true;
    }
    return false;
}

static bool is_needed(const char *kind, enum dwarf_purpose purpose)
{
    static const char *const for_source[] = {"info",        "abbrev", "line",   "line_str", "str",
                                             "str_offsets", "addr",   "ranges", "rnglists"};
    if (purpose == DWARF_FOR_FRAMES)
        return text_equal(kind, "frame");
    array_each (needed, for_source)
        if (text_equal(kind, *needed))
            return true;
    return false;
}

static u64 unpacked_size(const struct elf_file *file, const struct elf_section *section)
{
    u8 head[sizeof(Elf64_Chdr)];
    size_t size = file_read_at(file->fd, head, sizeof(head), section->header.sh_offset);
    bool is_old_style = text_starts(section->name, ".zdebug_");
    if (!is_old_style && !(section->header.sh_flags & SHF_COMPRESSED))
        return section->header.sh_size;
    /* The size follows "ZLIB", or the kind of compression, which takes a word. */
    bool is_narrow = !is_old_style && file->header.e_ident[EI_CLASS] == ELFCLASS32;
    struct cursor cursor =
        cursor_over(head, size, is_old_style || file->header.e_ident[EI_DATA] == ELFDATA2MSB);
    cursor_bytes(&cursor, is_old_style || is_narrow ? sizeof(u32) : sizeof(u64));
    u64 unpacked = is_narrow ? cursor_u32(&cursor) : cursor_u64(&cursor);
    return MAX(unpacked, section->header.sh_size);
}

u64 dwarf_file_source_size(const struct elf_file *file)
{
    u64 total = 0;
    for (struct elf_section section = {0}; file && elf_file_next_section(file, &section);) {
        const char *kind = debug_section_kind(section.name);
        if (!kind || !(is_needed(kind, DWARF_FOR_SOURCE) || text_ends(kind, ".dwo")))
            continue;
        u64 size = unpacked_size(file, &section);
        total += MIN(size, UINT64_MAX - total);
    }
    return total;
}

/* libdw reads and inflates every section that it knows, unless the section says it is empty. */
static void hide_unneeded(Elf *elf, const struct elf_file *file, enum dwarf_purpose purpose)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const char *kind = debug_section_kind(section.name);
        if (!kind || is_needed(kind, purpose))
            continue;
        section.header.sh_type = SHT_NOBITS;
        gelf_update_shdr(elf_getscn(elf, elf_ndxscn(section.handle)), &section.header);
    }
}

static Elf *open_inflated(const struct elf_file *file, enum dwarf_purpose purpose, buffer *image)
{
    section_list sections = {0};
    bool is_compressed = false;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const char *kind = debug_section_kind(section.name);
        if (kind ? !is_needed(kind, purpose) : !text_equal(section.name, ".gnu_debugaltlink"))
            continue;
        is_compressed |= (section.header.sh_flags & SHF_COMPRESSED) != 0;
        vec_push(&sections, section);
    }
    bool is_inflated = is_compressed && inflate_sections(file, &sections, image);
    vec_deinit(&sections);
    return is_inflated ? elf_memory((char *)image->items, image->count) : NULL;
}

bool dwarf_file_open(struct dwarf_file *handle, const struct elf_file *file,
                     enum dwarf_purpose purpose)
{
    bool is_large = file->identity.size > DWARF_MAX_SIZE_TO_READ && purpose == DWARF_FOR_SOURCE;
    handle->elf = open_inflated(file, purpose, &handle->inflated);
    if (!handle->elf &&
        (handle->elf = elf_begin(file->fd, is_large ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ, NULL)))
        hide_unneeded(handle->elf, file, purpose);
    handle->dwarf = handle->elf ? dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL) : NULL;
    return handle->dwarf != NULL;
}

void dwarf_file_read_units(struct dwarf_file *handle)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    while (dwarf_get_units(handle->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
        dwarf_tag(&die);
}

struct cursor dwarf_section_bytes(Elf *elf, const char *name)
{
    const Elf_Data *data = elf_section_data(elf_file_section(&(struct elf_file){.elf = elf}, name));
    return data ? cursor_over(data->d_buf, data->d_size, false) : cursor_over(NULL, 0, false);
}

void dwarf_file_close(struct dwarf_file *handle)
{
    dwarf_end(handle->dwarf);
    elf_end(handle->elf);
    buffer_deinit(&handle->inflated);
    *handle = (struct dwarf_file){0};
}
