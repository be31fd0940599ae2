/* Where the tables go: the kernel's maps, or a test's. All calls come from one thread. */
#pragma once

#include "unwind/kernel/table_format.h"

enum table_part {
    PART_RULES,   /* u32, struct table_rule */
    PART_BLOCKS,  /* struct table_key, struct table_block */
    PART_VIEWS,   /* the kernel's pid as a u32, struct process_view */
    PART_READERS, /* the same, struct reader_setup */
    TABLE_PARTS,
};

struct table_store {
    /* Adds or replaces; with no value, removes. Returns false if there is no room. */
    bool (*put)(void *context, enum table_part part, const void *key, const void *value);
    /* Something else has not fitted: a rule, a span's rows or a process's mappings. May be NULL. */
    void (*note_overflow)(void *context);
    void *context;
    size_t most_blocks;
};

static inline void table_store_check(const struct table_store *store, bool has_fitted)
{
    if (!has_fitted && store->note_overflow)
        store->note_overflow(store->context);
}
