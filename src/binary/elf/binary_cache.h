/*
 * Writes perf's cache of binaries; debug_search.h reads it. A binary's files lie in PATH/ID/ under
 * the cache's folder, and .build-id/ has a link to that for each id.
 */
#pragma once

#include "base/error.h"
#include "base/strpool.h"
#include "binary/elf/elf_file.h"

struct cache_entry {
    struct build_id id;
    const char *path;
};

typedef VEC(struct cache_entry) cache_entries;

/* Stores the rest of `fd` as the entry's file `name`: "elf", "debug", "vdso" or "kallsyms". */
struct error *binary_cache_add(const char *cache, const struct cache_entry *entry, const char *name,
                               int fd) MUST_CHECK;
/* Stores a binary, and its file of debug information unless that is NULL or the same. */
struct error *binary_cache_add_elf(const char *cache, const struct cache_entry *entry,
                                   const struct elf_file *binary,
                                   const struct elf_file *debug) MUST_CHECK;
struct error *binary_cache_remove(const char *cache, const struct cache_entry *entry) MUST_CHECK;

/* Appends the entries, by id. Their paths go in `strings`. */
void binary_cache_list(const char *cache, struct strpool *strings, cache_entries *entries);
