/*
 * All binary input is read through a cursor, which checks bounds and byte order. A read past the
 * end yields zeros and sets `failed`, so a parser reads a whole structure and then checks once.
 */
#pragma once

#include <string.h>

#include "base/util.h"

struct cursor {
    const u8 *start, *at, *end;
    bool swap; /* the data has the other byte order */
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swap)
{
    const u8 *start = bytes ? bytes : "";
    return (struct cursor){start, start, start + (bytes ? size : 0), swap, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
    return (size_t)(cursor->at - cursor->start);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* The next `size` bytes, which may be unaligned, or NULL. */
static inline const u8 *cursor_bytes(struct cursor *cursor, u64 size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline const u8 *cursor_array(struct cursor *cursor, u64 count, size_t item_size)
{
    u64 size;
    return cursor_bytes(cursor, __builtin_mul_overflow(count, item_size, &size) ? ~0ULL : size);
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_slice(struct cursor *cursor, u64 size)
{
    struct cursor slice = cursor_over(cursor_bytes(cursor, size), size, cursor->swap);
    slice.failed = cursor->failed;
    return slice;
}

/* A cursor over all from `offset`, which counts from the start. */
static inline struct cursor cursor_from(struct cursor cursor, u64 offset)
{
    cursor.at = cursor.start;
    cursor_bytes(&cursor, offset);
    return cursor_slice(&cursor, cursor_left(&cursor));
}

static inline u8 cursor_u8(struct cursor *cursor)
{
    const u8 *byte = cursor_bytes(cursor, 1);
    return byte ? *byte : 0;
}

#define CURSOR_READER(bits)                                                                        \
    static inline u##bits load_u##bits(const void *bytes, bool swap)                               \
    {                                                                                              \
        u##bits value;                                                                             \
        memcpy(&value, bytes, sizeof(value));                                                      \
        return swap ? __builtin_bswap##bits(value) : value;                                        \
    }                                                                                              \
    static inline u##bits cursor_u##bits(struct cursor *cursor)                                    \
    {                                                                                              \
        const u8 *bytes = cursor_bytes(cursor, sizeof(u##bits));                                   \
        return bytes ? load_u##bits(bytes, cursor->swap) : 0;                                      \
    }

CURSOR_READER(16)
CURSOR_READER(32)
CURSOR_READER(64)

u64 cursor_uleb(struct cursor *cursor);
i64 cursor_sleb(struct cursor *cursor);

/* A string that ends in a NUL inside the data; "" on failure. */
const char *cursor_string(struct cursor *cursor);
