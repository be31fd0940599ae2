#include "binary/elf/markers.h"

#include "base/cursor.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

static u64 take_address(const struct elf_file *file, struct cursor *note)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(note) : cursor_u32(note);
}

/* Each note says where .stapsdt.base lay. Prelink moves the sections, and leaves the notes. */
static void add_marker(const struct elf_file *file, struct cursor note, u64 base,
                       marker_list *markers)
{
    u64 address = take_address(file, &note), old_base = take_address(file, &note);
    u64 semaphore = take_address(file, &note), shift = base && old_base ? base - old_base : 0;
    const char *provider = cursor_string(&note), *name = cursor_string(&note);
    if (note.failed || !*provider || !*name)
        return;
    struct marker marker = {.operands = cursor_string(&note), .address = address + shift};
    /* The linker leaves the notes of code that it has dropped. */
    if (!address || !elf_file_has_code_at(file, marker.address) ||
        !elf_file_offset_of(file, marker.address, &marker.offset))
        return;
    if (semaphore && !elf_file_offset_of(file, semaphore + shift, &marker.semaphore))
        return;
    marker.name = xasprintf(MARKER_PREFIX "%s:%s", provider, name);
    vec_push(markers, marker);
}

void markers_read(const struct elf_file *file, marker_list *markers)
{
    Elf_Data *notes = elf_section_data(elf_file_section(file, ".note.stapsdt"));
    if (!notes)
        return;
    struct elf_section base = elf_file_section(file, ".stapsdt.base");
    bool swap =
        (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    const u8 *bytes = notes->d_buf;
    GElf_Nhdr header;
    for (size_t at = 0, owner, body; (at = gelf_getnote(notes, at, &header, &owner, &body));)
        if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
            memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
            add_marker(file, cursor_over(bytes + body, header.n_descsz, swap),
                       base.handle ? base.header.sh_addr : 0, markers);
}

void markers_deinit(marker_list *markers)
{
    vec_each (marker, markers)
        free(marker->name);
    vec_deinit(markers);
}
