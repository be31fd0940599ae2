#include "binary/dwarf/split_ranges.h"

#include <dwarf.h>

/* After a length, a version, two sizes and a count. */
#define LIST_OFFSETS_START 12

static u64 number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

struct split_ranges split_ranges_of(const struct dwarf_file *binary, Dwarf_Die *skeleton,
                                    const struct dwarf_file *unit)
{
    Dwarf_Half version = 0;
    Dwarf_Addr base = 0;
    dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    if (dwarf_hasattr(skeleton, DW_AT_low_pc))
        dwarf_lowpc(skeleton, &base);
    return (struct split_ranges){
        .addresses =
            cursor_from(dwarf_section_bytes(binary->elf, ".debug_addr"),
                        number_of(skeleton, version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base)),
        .lists = version < 5 ? cursor_from(dwarf_section_bytes(binary->elf, ".debug_ranges"),
                                           number_of(skeleton, DW_AT_GNU_ranges_base))
                             : dwarf_section_bytes(unit->elf, ".debug_rnglists.dwo"),
        .entries = dwarf_section_bytes(unit->elf, ".debug_info.dwo"),
        .base = base,
        .version = version,
    };
}

static u64 address_at(const struct split_ranges *unit, u64 index)
{
    struct cursor at = cursor_from(unit->addresses, index * sizeof(u64));
    return cursor_u64(&at);
}

/* An attribute's bytes, which libdw would follow to where they do not lead in a package. */
static u64 raw_value(const struct split_ranges *unit, const Dwarf_Attribute *attribute)
{
    struct cursor at = unit->entries;
    cursor_bytes(&at, (u64)(attribute->valp - at.at));
    switch (attribute->form) {
    case DW_FORM_addrx1:
        return cursor_u8(&at);
    case DW_FORM_addrx2:
        return cursor_u16(&at);
    case DW_FORM_addrx4:
    case DW_FORM_sec_offset:
        return cursor_u32(&at);
    case DW_FORM_addrx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_rnglistx:
        return cursor_uleb(&at);
    default:
        return UINT32_MAX;
    }
}

static void list_old(const struct split_ranges *unit, struct cursor list, struct range_sink sink)
{
    for (u64 base = unit->base;;) {
        u64 start = cursor_u64(&list), end = cursor_u64(&list);
        if (!start && !end)
            return;
        if (start == UINT64_MAX)
            base = end;
        else if (base != 1) /* which is what a linker leaves of a section that it discards */
            sink.add(sink.context, base + start, base + end);
    }
}

static void list_new(const struct split_ranges *unit, struct cursor list, struct range_sink sink)
{
    u64 base = unit->base;
    for (u8 kind;
         (kind = cursor_u8(&list)) >= DW_RLE_base_addressx && kind <= DW_RLE_offset_pair;) {
        u64 first = cursor_uleb(&list);
        u64 second = kind == DW_RLE_base_addressx ? 0 : cursor_uleb(&list);
        if (kind == DW_RLE_base_addressx)
            base = address_at(unit, first);
        else if (kind == DW_RLE_startx_endx)
            sink.add(sink.context, address_at(unit, first), address_at(unit, second));
        else if (kind == DW_RLE_startx_length)
            sink.add(sink.context, address_at(unit, first), address_at(unit, first) + second);
        else if (base > 1)
            sink.add(sink.context, base + first, base + second);
    }
}

void split_ranges_list(const struct split_ranges *unit, Dwarf_Die *die, struct range_sink sink)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(die, DW_AT_ranges, &attribute)) {
        u64 start = dwarf_attr(die, DW_AT_low_pc, &attribute)
                        ? address_at(unit, raw_value(unit, &attribute))
                        : 0;
        sink.add(sink.context, start, start + number_of(die, DW_AT_high_pc));
        return;
    }
    u64 offset = raw_value(unit, &attribute);
    if (attribute.form == DW_FORM_rnglistx) {
        struct cursor entry = cursor_from(unit->lists, LIST_OFFSETS_START + offset * sizeof(u32));
        offset = LIST_OFFSETS_START + (u64)cursor_u32(&entry);
    }
    (unit->version < 5 ? list_old : list_new)(unit, cursor_from(unit->lists, offset), sink);
}
