#include "base/build_id.h"

#include <elf.h>
#include <stdio.h>

#include "base/cursor.h"

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = bytes ? (u8)MIN(size, BUILD_ID_MAX) : 0};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id build_id_from_notes(const void *notes, size_t size)
{
    struct cursor cursor = cursor_over(notes, size, false);
    while (cursor_left(&cursor)) {
        u64 name_size = cursor_u32(&cursor), size_of_id = cursor_u32(&cursor);
        u32 type = cursor_u32(&cursor);
        const u8 *name = cursor_bytes(&cursor, ALIGN_UP(name_size, 4));
        const u8 *bytes = cursor_bytes(&cursor, ALIGN_UP(size_of_id, 4));
        if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
            return build_id_from(bytes, size_of_id);
    }
    return (struct build_id){0};
}

bool build_id_equal(const struct build_id *left, const struct build_id *right)
{
    return left->size && right->size && memcmp(left->bytes, right->bytes, BUILD_ID_MAX) == 0;
}

struct build_id_text build_id_format(const struct build_id *id)
{
    struct build_id_text hex = {0};
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
    return hex;
}
