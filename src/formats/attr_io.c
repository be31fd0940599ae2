#include "formats/attr_io.h"

#define FLAGS_OFFSET 40

static u8 reverse_bits(u8 byte)
{
    u8 reversed = 0;
    for (unsigned bit = 0; bit < 8; bit++)
        reversed = (u8)(reversed << 1 | (byte >> bit & 1));
    return reversed;
}

static void swap_attr(u8 *bytes)
{
    /* The width of each field in turn. The flags are bit-fields, and are turned below. */
    static const u8 widths[] = {4, 4, 8, 8, 8, 8, 1, 1, 1, 1, 1, 1, 1, 1, 4,
                                4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8};
    u8 *field = bytes;
    array_each (width, widths) {
        for (size_t low = 0, high = *width - 1U; low < high; low++, high--) {
            u8 byte = field[low];
            field[low] = field[high];
            field[high] = byte;
        }
        field += *width;
    }
    for (size_t i = 0; i < sizeof(u64); i++)
        bytes[FLAGS_OFFSET + i] = reverse_bits(bytes[FLAGS_OFFSET + i]);
}

void attr_read(struct cursor *cursor, u64 size, struct perf_event_attr *attr)
{
    union {
        struct perf_event_attr attr;
        u8 bytes[ATTR_SIZE_WRITTEN];
    } copy;
    memset(&copy, 0, sizeof(copy));
    if (!size) {
        struct cursor ahead = *cursor;
        cursor_u32(&ahead);
        size = cursor_u32(&ahead);
        size = size ? size : PERF_ATTR_SIZE_VER0;
    }
    const u8 *bytes = cursor_bytes(cursor, size);
    if (bytes && size >= PERF_ATTR_SIZE_VER0)
        memcpy(copy.bytes, bytes, MIN(size, sizeof(copy.bytes)));
    else
        cursor_fail(cursor);
    if (cursor->swap) {
        swap_attr(copy.bytes);
        unsigned precision = copy.attr.precise_ip;
        copy.attr.precise_ip = (precision >> 1 | precision << 1) & 3;
    }
    *attr = copy.attr;
}

void attr_write(buffer *bytes, const struct perf_event_attr *attr)
{
    struct perf_event_attr copy = *attr;
    size_t start = bytes->count;
    copy.size = ATTR_SIZE_WRITTEN;
    buffer_put(bytes, &copy, MIN(sizeof(copy), ATTR_SIZE_WRITTEN));
    buffer_align(bytes, start, ATTR_SIZE_WRITTEN);
}
