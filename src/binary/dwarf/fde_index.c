#include "binary/dwarf/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/table.h"

struct cie_encoding {
    u64 key; /* the CIE's offset */
    u8 encoding;
};

/* `base` is the address of the cursor's first byte. */
static u64 read_encoded(struct cursor *cursor, const struct eh_frame *frame, u8 encoding, u64 base)
{
    u64 origin = (encoding & 0x70) == DW_EH_PE_pcrel ? base + cursor_offset(cursor) : 0;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return origin + (frame->wide ? cursor_u64(cursor) : cursor_u32(cursor));
    case DW_EH_PE_udata4:
        return origin + cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return origin + (u64)(i32)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return origin + cursor_u64(cursor);
    case DW_EH_PE_uleb128:
        return origin + cursor_uleb(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static u8 address_encoding(const struct eh_frame *frame, const Dwarf_CIE *cie)
{
    struct cursor cursor =
        cursor_over(cie->augmentation_data, cie->augmentation_data_size, frame->swap);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&cursor);
        if (*letter == 'L')
            cursor_u8(&cursor);
        else if (*letter == 'P')
            read_encoded(&cursor, frame, cursor_u8(&cursor), 0);
    }
    return DW_EH_PE_absptr;
}

static struct eh_frame find_eh_frame(struct elf_file *file)
{
    bool is_little = file->header.e_ident[EI_DATA] == ELFDATA2LSB;
    struct elf_section section = elf_file_section(file, ".eh_frame");
    struct eh_frame frame = {
        .ident = file->header.e_ident,
        .data = elf_section_data(section),
        .address = section.header.sh_addr,
        .swap = is_little != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__),
        .wide = file->header.e_ident[EI_CLASS] == ELFCLASS64,
    };
    const GElf_Phdr *segment = frame.data ? NULL : elf_file_segment(file, PT_GNU_EH_FRAME);
    const Elf_Data *header =
        segment ? elf_file_data_at(file, segment->p_vaddr, 12, ELF_T_BYTE) : NULL;
    if (header) {
        struct cursor cursor = cursor_over(header->d_buf, header->d_size, frame.swap);
        cursor_u8(&cursor);
        u8 encoding = cursor_u8(&cursor);
        cursor_u16(&cursor);
        frame.address = read_encoded(&cursor, &frame, encoding, segment->p_vaddr);
        frame.data = elf_file_data_at(file, frame.address, UINT64_MAX, ELF_T_BYTE);
    }
    return frame;
}

/* Leaves the cursor after it. */
static struct address_range read_range(struct cursor *cursor, const struct eh_frame *frame,
                                       const Dwarf_FDE *fde, u8 encoding)
{
    *cursor = cursor_over(fde->start, (size_t)(fde->end - fde->start), frame->swap);
    u64 base = frame->address + (u64)(fde->start - (const u8 *)frame->data->d_buf);
    u64 start = read_encoded(cursor, frame, encoding, base);
    return (struct address_range){start, start + read_encoded(cursor, frame, encoding & 0x0f, 0)};
}

static void add_fde(struct fde_index *index, const Dwarf_FDE *fde, u64 offset, u8 encoding)
{
    struct cursor cursor;
    struct address_range range = read_range(&cursor, &index->frame, fde, encoding);
    u64 size = range.end - range.start;
    if (!cursor.failed && range.start && range.end > range.start && (size | offset) <= UINT32_MAX)
        vec_push(&index->entries, (struct fde_entry){range.start, (u32)size, (u32)offset});
}

static int read_entry(const struct eh_frame *frame, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    return dwarf_next_cfi(frame->ident, frame->data, true, offset, next, entry);
}

bool fde_index_build(struct fde_index *index, struct elf_file *file)
{
    TABLE(struct cie_encoding) encodings = {0};
    Dwarf_CFI_Entry entry;
    int status = 1;
    index->frame = find_eh_frame(file);
    for (Dwarf_Off offset = 0, next; index->frame.data; offset = next) {
        if ((status = read_entry(&index->frame, offset, &next, &entry)))
            break;
        if (dwarf_cfi_cie_p(&entry)) {
            table_get(&encodings, offset)->encoding = address_encoding(&index->frame, &entry.cie);
            continue;
        }
        const struct cie_encoding *cie = table_find(&encodings, entry.fde.CIE_pointer);
        if (cie)
            add_fde(index, &entry.fde, offset, cie->encoding);
    }
    table_deinit(&encodings);
    vec_sort(&index->entries, compare_u64);
    return status > 0 || index->entries.count;
}

void fde_index_deinit(struct fde_index *index)
{
    vec_deinit(&index->entries);
}

static const struct fde_entry *find_entry(const struct fde_index *index, u64 address,
                                          struct address_range *range)
{
    size_t before = vec_count_up_to(&index->entries, start, address);
    const struct fde_entry *entry = before ? &index->entries.items[before - 1] : NULL;
    if (entry && address - entry->start < entry->size) {
        *range = (struct address_range){entry->start, entry->start + entry->size};
        return entry;
    }
    range->start = entry ? entry->start + entry->size : 0;
    range->end = before < index->entries.count ? index->entries.items[before].start : UINT64_MAX;
    return NULL;
}

bool fde_index_find(const struct fde_index *index, u64 address, struct address_range *range)
{
    return find_entry(index, address, range);
}

bool fde_index_read(const struct fde_index *index, u64 address, struct fde_program *program)
{
    const struct eh_frame *frame = &index->frame;
    Dwarf_CFI_Entry own, common;
    const Dwarf_CIE *cie = &common.cie;
    Dwarf_Off next;
    *program = (struct fde_program){.common.failed = true, .own.failed = true};
    const struct fde_entry *entry = find_entry(index, address, &program->range);
    if (!entry || read_entry(frame, entry->offset, &next, &own) ||
        read_entry(frame, own.fde.CIE_pointer, &next, &common))
        return entry;
    read_range(&program->own, frame, &own.fde, address_encoding(frame, cie));
    if (*cie->augmentation == 'z')
        cursor_bytes(&program->own, cursor_uleb(&program->own));
    else if (*cie->augmentation)
        cursor_fail(&program->own);
    program->common = cursor_over(
        cie->initial_instructions,
        (size_t)(cie->initial_instructions_end - cie->initial_instructions), frame->swap);
    program->code_unit = cie->code_alignment_factor;
    program->data_unit = cie->data_alignment_factor;
    program->return_column = cie->return_address_register;
    program->is_signal = strchr(cie->augmentation, 'S');
    return true;
}
