#include "binary/dwarf/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/table.h"

struct cie_encoding {
    u64 key; /* the CIE's offset */
    u8 encoding;
};

struct eh_frame {
    Elf_Data *data;
    u64 address;
    bool swap, wide;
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

static void add_fde(fde_index *index, const struct eh_frame *frame, const Dwarf_FDE *fde,
                    u8 encoding)
{
    struct cursor cursor = cursor_over(fde->start, (size_t)(fde->end - fde->start), frame->swap);
    u64 base = frame->address + (u64)(fde->start - (const u8 *)frame->data->d_buf);
    u64 start = read_encoded(&cursor, frame, encoding, base);
    u64 size = read_encoded(&cursor, frame, encoding & 0x0f, 0);
    if (!cursor.failed && start && size)
        vec_push(index, (struct address_range){start, start + size});
}

bool fde_index_build(fde_index *index, struct elf_file *file)
{
    struct eh_frame frame = find_eh_frame(file);
    TABLE(struct cie_encoding) encodings = {0};
    Dwarf_CFI_Entry entry;
    int status = 1;
    for (Dwarf_Off offset = 0, next; frame.data; offset = next) {
        if ((status =
                 dwarf_next_cfi(file->header.e_ident, frame.data, true, offset, &next, &entry)))
            break;
        if (dwarf_cfi_cie_p(&entry)) {
            table_get(&encodings, offset)->encoding = address_encoding(&frame, &entry.cie);
            continue;
        }
        const struct cie_encoding *cie = table_find(&encodings, entry.fde.CIE_pointer);
        if (cie)
            add_fde(index, &frame, &entry.fde, cie->encoding);
    }
    table_deinit(&encodings);
    vec_sort(index, compare_u64);
    return status > 0 || index->count;
}

bool fde_index_find(const fde_index *index, u64 address, struct address_range *range)
{
    size_t before = vec_count_up_to(index, start, address);
    if (before && address < index->items[before - 1].end) {
        *range = index->items[before - 1];
        return true;
    }
    range->start = before ? index->items[before - 1].end : 0;
    range->end = before < index->count ? index->items[before].start : UINT64_MAX;
    return false;
}
