/*
 * Keeps one copy of each string, so that equal strings are equal pointers. They live as long as
 * the pool, and are numbered in order of arrival. A zeroed pool is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"

struct strpool_entry {
    u64 key; /* the hash, counted on from a collision */
    const char *text;
};

struct strpool {
    TABLE(struct strpool_entry) entries;
    struct arena bytes;
};

/* The number of the first `length` bytes of `text`, which hold no NUL. */
u32 strpool_id(struct strpool *pool, const char *text, size_t length);
const char *strpool_add_n(struct strpool *pool, const char *text, size_t length);
const char *strpool_add(struct strpool *pool, const char *text);
const char *strpool_printf(struct strpool *pool, const char *format, ...) PRINTF_LIKE(2, 3);
void strpool_deinit(struct strpool *pool);
