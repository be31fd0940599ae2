/* Where functions start and end according to .eh_frame, which even stripped code has. */
#pragma once

#include "binary/elf/elf_file.h"

struct address_range {
    u64 start, end;
};

/* Sorted by start. */
typedef VEC(struct address_range) fde_index;

/* Returns false if there is a table and none of it can be read. */
bool fde_index_build(fde_index *index, struct elf_file *file);

/* Whether an entry covers `address`. If not, `range` is the gap between the entries around it. */
bool fde_index_find(const fde_index *index, u64 address, struct address_range *range);
