#include "base/buffer.h"

#include <stdio.h>

void buffer_uleb(buffer *bytes, u64 value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_u8(bytes, (u8)(value | 0x80));
    buffer_u8(bytes, (u8)value);
}

void buffer_sleb(buffer *bytes, i64 value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_u8(bytes, (u8)(value | 0x80));
    buffer_u8(bytes, value & 0x7f);
}

void buffer_vprintf(buffer *bytes, const char *format, va_list arguments)
{
    for (size_t room = 128;;) {
        vec_reserve(bytes, room);
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf((char *)bytes->items + bytes->count, room, format, copy);
        va_end(copy);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            bytes->count += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_printf(buffer *bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(bytes, format, arguments);
    va_end(arguments);
}

void buffer_align(buffer *bytes, size_t start, size_t unit)
{
    size_t size = bytes->count - start;
    buffer_fill(bytes, 0, ALIGN_UP(size, unit) - size);
}

void buffer_consume(buffer *bytes, size_t count)
{
    vec_remove(bytes, 0, count);
}

char *buffer_as_text(buffer *bytes)
{
    vec_reserve(bytes, 1);
    bytes->items[bytes->count] = '\0';
    return (char *)bytes->items;
}

void buffer_number(buffer *bytes, u64 value, unsigned base, size_t width, char fill)
{
    char digits[20], *end = digits + sizeof(digits), *at = end;
    do {
        u64 rest = base == 16 ? value / 16 : value / 10;
        *--at = "0123456789abcdef"[value - rest * base];
        value = rest;
    } while (value);
    buffer_fill(bytes, (u8)fill, width - MIN(width, (size_t)(end - at)));
    buffer_put(bytes, at, (size_t)(end - at));
}
