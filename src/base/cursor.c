#include "base/cursor.h"

static u64 read_leb(struct cursor *cursor, bool is_signed)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        u8 byte = cursor_u8(cursor);
        value |= (u64)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= ~UINT64_C(0) << (shift + 7);
        return value;
    }
    cursor_fail(cursor);
    return 0;
}

u64 cursor_uleb(struct cursor *cursor)
{
    return read_leb(cursor, false);
}

i64 cursor_sleb(struct cursor *cursor)
{
    return (i64)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    const u8 *nul = memchr(cursor->at, 0, cursor_left(cursor));
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_bytes(cursor, (u64)(nul - cursor->at) + 1);
}
