/* Go's own table of functions, lines and frame sizes, which -s -w leaves in. Go 1.16 and later. */
#pragma once

#include "base/cursor.h"
#include "binary/dwarf/fde_index.h"
#include "binary/provider.h"

struct go_table {
    unsigned version; /* 116, 118 or 120 */
    u8 instruction_unit;
    u64 function_count, text_start, names_offset;
    struct cursor names, units, files, values, functions;
};

struct go_function {
    u64 start, end;
    const char *name;
    bool is_root;       /* the first frame of a goroutine or thread */
    bool changes_stack; /* it sets sp to something that the table cannot follow */
    u32 frame_sizes, files, lines, unit;
};

/* Points into the file. */
bool go_table_open(struct go_table *table, struct elf_file *file);
bool go_table_parse(struct go_table *table, const u8 *bytes, size_t size);
bool go_table_find(const struct go_table *table, u64 address, struct go_function *function);
struct address_range go_table_extent(const struct go_table *table);
/* How far sp is below where it was on entry. */
bool go_frame_size(const struct go_table *table, const struct go_function *function, u64 address,
                   i32 *size);
bool go_source(const struct go_table *table, const struct go_function *function, u64 address,
               struct source_frame *frame);
