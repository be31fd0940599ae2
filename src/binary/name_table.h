/*
 * Names, lines and code held in memory. A recording's own tables are one; so is what a runtime
 * says about its JIT code. Fill it, call name_table_index(), and use it as a provider.
 */
#pragma once

#include "base/buffer.h"
#include "base/strpool.h"
#include "binary/provider.h"

/* The source behind a run of instructions. */
struct line_range {
    u64 start, size;
    u64 time; /* of the symbol that it is in */
    u32 first_frame, frame_count;
};

/*
 * A runtime's .eh_frame for one function, and then its .eh_frame_hdr. They count on lying together
 * at the next multiple of 8 after the code.
 */
struct unwind_tables {
    const u8 *bytes;
    u64 size, header_size;
    bool has_room; /* no other code lies there */
};

struct function_code {
    u64 start, time;
    u64 at, size;                /* in `code` */
    struct unwind_tables tables; /* whose bytes follow there */
};

struct name_table {
    struct name_provider provider;
    struct symtab symbols;
    VEC(struct line_range) lines;
    source_frames frames;
    VEC(struct function_code) functions;
    buffer code;
    struct strpool strings; /* holds every string above */
};

struct name_table *name_table_create(void);
void name_table_destroy(struct name_table *table);

/* These copy what they are given. */
void name_table_add_symbol(struct name_table *table, struct symbol symbol);
void name_table_add_source(struct name_table *table, struct line_range range,
                           const struct source_frame *frames);
void name_table_add_code(struct name_table *table, const struct symbol *symbol, const u8 *bytes);
/* For the code that was added last. */
void name_table_add_unwind_tables(struct name_table *table, struct unwind_tables tables);
/* Empty unless `names`, which may be NULL, is a table that has them. */
struct unwind_tables name_table_find_unwind_tables(const struct name_provider *names,
                                                   const struct symbol *symbol);

void name_table_drop_source(struct name_table *table);
void name_table_index(struct name_table *table);
/* Both are indexed, and `to` stays so. Adds what it lacks. */
void name_table_merge(struct name_table *to, const struct name_table *from);
