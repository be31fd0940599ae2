/* Where functions start and end according to .eh_frame, which even stripped code has. */
#pragma once

#include "base/cursor.h"
#include "binary/elf/elf_file.h"

struct address_range {
    u64 start, end;
};

struct eh_frame {
    const u8 *ident; /* the file's */
    Elf_Data *data;
    u64 address;
    bool swap, wide;
};

struct fde_entry {
    u64 start;
    u32 size;
    u32 offset; /* in the section */
};

/* A zeroed one is empty. It lasts no longer than its file. */
struct fde_index {
    struct eh_frame frame;
    VEC(struct fde_entry) entries; /* sorted by start */
};

/* Returns false if there is a table and none of it can be read. */
bool fde_index_build(struct fde_index *index, struct elf_file *file);
void fde_index_deinit(struct fde_index *index);

/* Whether an entry covers `address`. If not, `range` is the gap between the entries around it. */
bool fde_index_find(const struct fde_index *index, u64 address, struct address_range *range);

/* One function's CFI, as instructions. */
struct fde_program {
    struct address_range range;
    struct cursor common, own; /* its CIE's, which come first, and the rest */
    u64 code_unit;
    i64 data_unit;
    u64 return_column;
    bool is_signal;
};

/* As fde_index_find(). A damaged entry has cursors that have failed. */
bool fde_index_read(const struct fde_index *index, u64 address, struct fde_program *program);
