#include "runtime/interpreter/read.h"

#include "base/hash.h"

#define LAST_CODE_POINT 0x10ffff
#define REPLACEMENT_CHARACTER 0xfffd

struct reading_memory {
    struct code_reader reader;
};

bool reading_memory_read(struct reading_memory *memory, void *to, u32 size, u64 address)
{
    if (!size || memory_read_all(memory->reader, address, to, size))
        return true;
    memset(to, 0, size);
    return false;
}

void interpreter_read(const struct interpreter *interpreter, const struct reader_setup *setup,
                      struct code_reader memory, struct thread_reading *reading)
{
    struct reading_memory own = {memory};
    reading->memory = &own;
    reading_begin(reading, interpreter->language);
    while (reading_seek(reading, &interpreter->reader, setup))
        continue;
    reading_turn(reading);
    while (reading_step(reading, &interpreter->reader, setup))
        continue;
    reading_turn(reading);
    while (reading_emit(reading, &interpreter->reader, setup))
        continue;
    reading_end(reading);
    reading->memory = NULL;
}

struct read_items read_items_of(const u8 *bytes)
{
    struct read_items items = {.bytes = bytes, .next = sizeof(items.stack)};
    memcpy(&items.stack, bytes, sizeof(items.stack));
    return items;
}

static bool copy_item(const struct read_items *items, size_t at, enum read_item kind, void *to,
                      size_t size)
{
    if (at < sizeof(items->stack) || at + size > items->stack.size || items->bytes[at] != kind)
        return false;
    memcpy(to, items->bytes + at, size);
    return true;
}

bool read_items_next_frame(struct read_items *items, struct read_frame *frame)
{
    for (struct read_text text; items->next < items->stack.size;) {
        if (copy_item(items, items->next, ITEM_FRAME, frame, sizeof(*frame))) {
            items->next += sizeof(*frame);
            return true;
        }
        items->next += copy_item(items, items->next, ITEM_TEXT, &text, sizeof(text))
                           ? ALIGN_UP(sizeof(text) + text.size, READ_UNIT)
                           : sizeof(struct read_function);
    }
    return false;
}

struct read_function read_items_function(const struct read_items *items, u16 item)
{
    struct read_function function = {0};
    copy_item(items, (size_t)item * READ_UNIT, ITEM_FUNCTION, &function, sizeof(function));
    return function;
}

static const u8 *find_text(const struct read_items *items, u16 item, struct read_text *text)
{
    size_t at = (size_t)item * READ_UNIT, start = at + sizeof(*text);
    if (copy_item(items, at, ITEM_TEXT, text, sizeof(*text)) &&
        start + text->size <= items->stack.size)
        return items->bytes + start;
    *text = (struct read_text){0};
    return items->bytes;
}

u64 read_items_hash_text(const struct read_items *items, u16 item, u64 hash)
{
    struct read_text text;
    const u8 *bytes = find_text(items, item, &text);
    return hash_mix(hash + text.width, hash_bytes(bytes, text.size));
}

void read_items_put_text(const struct read_items *items, u16 item, buffer *text)
{
    struct read_text header;
    const u8 *bytes = find_text(items, item, &header);
    code_points_put(bytes, header.size, header.width, text);
}

static void put_utf8(buffer *text, u32 point)
{
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_u8(text, (u8)((more ? 0xff80U >> more : 0) | point >> 6 * more));
    while (more--)
        buffer_u8(text, 0x80 | (point >> 6 * more & 0x3f));
}

void code_points_put(const u8 *bytes, size_t size, u8 width, buffer *text)
{
    if (!width)
        buffer_put(text, bytes, strnlen((const char *)bytes, size));
    for (size_t at = 0; width && width <= sizeof(u32) && at + width <= size; at += width) {
        u32 point = 0;
        memcpy(&point, bytes + at, width);
        if (!point)
            break;
        put_utf8(text, point <= LAST_CODE_POINT ? point : REPLACEMENT_CHARACTER);
    }
    buffer_u8(text, 0);
}
