/* What a runtime says about the code it compiles: a perf map, a jitdump file, or both. */
#pragma once

#include "base/diag.h"
#include "binary/jit/jit_clock.h"
#include "binary/name_table.h"

/*
 * A perf map has no times, but a recorder that watches it grow can bound them: nothing from
 * `size` on had been written at `time`.
 */
struct map_growth {
    u64 size, time;
};

typedef VEC(struct map_growth) file_growth;

static inline u64 growth_time_at(const file_growth *growth, u64 offset)
{
    size_t steps = vec_count_up_to(growth, size, offset);
    return steps ? growth->items[steps - 1].time : 0;
}

/* Owns its descriptors, which are -1 where there is no such file. */
struct jit_files {
    int map, dump;
    char *map_path, *dump_path;
    file_growth growth, dump_growth; /* empty where nobody watched */
    struct jit_timing timing;
    u64 forked_at; /* if its process was forked with JIT code, nothing in them is older; else 0 */
};

#define JIT_FILES_NONE ((struct jit_files){.map = -1, .dump = -1})

void jit_files_deinit(struct jit_files *files);
bool jit_is_dump_path(const char *path);

/* NULL if there is neither file. Damage costs the names concerned, and a warning. */
struct name_table *jit_names_load(const struct jit_files *files, const struct diag *diag);

/*
 * Adds what was read in the process to what its files say, which may be NULL. Where both have the
 * same code, it keeps their name.
 */
struct name_table *jit_names_add_read(struct name_table *table, const struct name_table *read);

/*
 * These return the number of entries that could not be read. A symbol whose time is not known well
 * enough to tell it from another at its address comes out doubtful.
 */
size_t perf_map_parse(struct name_table *table, char *text, size_t size,
                      const struct jit_files *files);
size_t jitdump_parse(struct name_table *table, const u8 *bytes, size_t size,
                     const struct jit_files *files);
