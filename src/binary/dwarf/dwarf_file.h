/* A libdw handle on an ELF file that loads only the debug sections that its user needs. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "binary/elf/elf_file.h"

/* Above this, reading the sections would cost more than the small risk of mapping them. */
#define DWARF_MAX_SIZE_TO_READ (256 * MIB)

enum dwarf_purpose {
    DWARF_FOR_FRAMES,
    DWARF_FOR_SOURCE,
};

/* A zeroed one is closed. */
struct dwarf_file {
    Elf *elf;
    Dwarf *dwarf;
    buffer inflated;
};

bool dwarf_file_present(const struct elf_file *file, enum dwarf_purpose purpose);
/* What the sections for source lines take once unpacked, with those of a .dwo or .dwp file. */
u64 dwarf_file_source_size(const struct elf_file *file);
/* `file` must outlive it. */
bool dwarf_file_open(struct dwarf_file *handle, const struct elf_file *file,
                     enum dwarf_purpose purpose);
/* Has libdw read and keep each unit's header and first entry, which the first look-up needs. */
void dwarf_file_read_units(struct dwarf_file *handle);
void dwarf_file_close(struct dwarf_file *handle);

/* Empty if there is no such section. `elf` may be NULL. */
struct cursor dwarf_section_bytes(Elf *elf, const char *name);
