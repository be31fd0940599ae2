/* Bytes under construction, binary or text. Integers go in in this machine's byte order. */
#pragma once

#include "base/vec.h"

typedef VEC(u8) buffer;

#define AUTO_BUFFER __attribute__((cleanup(buffer_deinit))) buffer

static inline void buffer_deinit(buffer *bytes)
{
    vec_deinit(bytes);
}

/* Room for `size` more bytes, uninitialised. */
static inline u8 *buffer_append(buffer *bytes, size_t size)
{
    vec_reserve(bytes, size);
    bytes->count += size;
    return bytes->items + bytes->count - size;
}

static inline void buffer_put(buffer *bytes, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_append(bytes, size), data, size);
}

#define BUFFER_WRITER(bits)                                                                        \
    static inline void buffer_u##bits(buffer *bytes, u##bits value)                                \
    {                                                                                              \
        buffer_put(bytes, &value, sizeof(value));                                                  \
    }

BUFFER_WRITER(8)
BUFFER_WRITER(16)
BUFFER_WRITER(32)
BUFFER_WRITER(64)

/* Without the NUL. */
static inline void buffer_text(buffer *bytes, const char *text)
{
    buffer_put(bytes, text, strlen(text));
}

/* With the NUL. */
static inline void buffer_string(buffer *bytes, const char *text)
{
    buffer_put(bytes, text, strlen(text) + 1);
}

static inline void buffer_fill(buffer *bytes, u8 byte, size_t count)
{
    memset(buffer_append(bytes, count), byte, count);
}

/* As printf's "%*x" or "%0*u" would, but far faster. `base` is 10 or 16. */
void buffer_number(buffer *bytes, u64 value, unsigned base, size_t width, char fill);
void buffer_uleb(buffer *bytes, u64 value);
void buffer_sleb(buffer *bytes, i64 value);
void buffer_vprintf(buffer *bytes, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void buffer_printf(buffer *bytes, const char *format, ...) PRINTF_LIKE(2, 3);
/* Pads with zeros until what follows `start` is a multiple of `unit` long. */
void buffer_align(buffer *bytes, size_t start, size_t unit);
/* Drops the first `count` bytes. */
void buffer_consume(buffer *bytes, size_t count);
/* The contents as a string, valid until the next change. */
char *buffer_as_text(buffer *bytes);
