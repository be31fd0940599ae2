#include "formats/names_io.h"

#include <zstd.h>

#include "base/limits.h"

#define COMPRESSION_LEVEL 3
#define MAX_SEGMENTS 256

/* A symbol's flags. Above them is a reference to its aliases. */
enum {
    SYMBOL_IS_MADE_UP = 1,
    SYMBOL_IS_DOUBTFUL = 2,
    SYMBOL_MAY_BE_ADA = 4,
    SYMBOL_FLAG_BITS = 4,
};

typedef VEC(const char *) string_list;

static u64 reference_to(struct name_table *table, const char *text)
{
    return text ? strpool_id(&table->strings, text, strlen(text)) + 1 : 0;
}

static void write_reference(buffer *bytes, struct name_table *table, const char *text)
{
    buffer_uleb(bytes, reference_to(table, text));
}

static void write_symbols(buffer *bytes, struct name_table *table)
{
    u64 previous = 0;
    buffer_uleb(bytes, table->symbols.symbols.count);
    vec_each (symbol, &table->symbols.symbols) {
        buffer_uleb(bytes, symbol->start - previous);
        buffer_uleb(bytes, symbol->size);
        buffer_uleb(bytes, symbol->time);
        buffer_uleb(bytes, symbol->order);
        buffer_uleb(bytes, (symbol->made_up ? SYMBOL_IS_MADE_UP : 0U) |
                               (symbol->is_doubtful ? SYMBOL_IS_DOUBTFUL : 0U) |
                               (symbol->may_be_ada ? SYMBOL_MAY_BE_ADA : 0U) |
                               reference_to(table, symbol->aliases) << SYMBOL_FLAG_BITS);
        write_reference(bytes, table, symbol->name);
        previous = symbol->start;
    }
}

static void write_lines(buffer *bytes, struct name_table *table)
{
    u64 previous = 0;
    buffer_uleb(bytes, table->lines.count);
    vec_each (range, &table->lines) {
        buffer_uleb(bytes, range->start - previous);
        buffer_uleb(bytes, range->size);
        buffer_uleb(bytes, range->time);
        buffer_uleb(bytes, range->frame_count);
        for (u32 i = 0; i < range->frame_count; i++) {
            const struct source_frame *frame = &table->frames.items[range->first_frame + i];
            write_reference(bytes, table, frame->function);
            write_reference(bytes, table, frame->file);
            buffer_uleb(bytes, frame->line);
        }
        previous = range->start;
    }
}

static void write_code(buffer *bytes, const struct name_table *table)
{
    buffer_uleb(bytes, table->functions.count);
    vec_each (function, &table->functions) {
        buffer_uleb(bytes, function->start);
        buffer_uleb(bytes, function->size);
        buffer_uleb(bytes, function->time);
        buffer_put(bytes, table->code.items + function->at, function->size);
    }
}

static void write_segments(buffer *bytes, const struct name_provider *names)
{
    vec_each (segment, &names->segments) {
        buffer_uleb(bytes, segment->offset);
        buffer_uleb(bytes, segment->size);
        buffer_uleb(bytes, segment->address);
    }
}

void names_write(buffer *bytes, struct name_table *table)
{
    AUTO_BUFFER plain = {0};
    buffer_uleb(&plain, table->strings.entries.count);
    vec_each (entry, &table->strings.entries)
        buffer_string(&plain, entry->text);
    write_symbols(&plain, table);
    write_lines(&plain, table);
    write_code(&plain, table);
    write_segments(&plain, &table->provider);

    size_t room = ZSTD_compressBound(plain.count);
    vec_reserve(bytes, room);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size =
        ZSTD_compress2(context, bytes->items + bytes->count, room, plain.items, plain.count);
    bytes->count += ZSTD_isError(size) ? 0 : size;
    ZSTD_freeCCtx(context);
}

static const char *follow_reference(struct cursor *cursor, const string_list *strings, u64 number)
{
    if (number > strings->count)
        cursor_fail(cursor);
    return number && !cursor->failed ? strings->items[number - 1] : NULL;
}

static const char *read_reference(struct cursor *cursor, const string_list *strings)
{
    return follow_reference(cursor, strings, cursor_uleb(cursor));
}

static void read_symbols(struct cursor *cursor, const string_list *strings,
                         struct name_table *table)
{
    struct symbol symbol = {0};
    for (u64 left = cursor_uleb(cursor); left && !cursor->failed; left--) {
        symbol.start += cursor_uleb(cursor);
        symbol.size = cursor_uleb(cursor);
        symbol.time = cursor_uleb(cursor);
        symbol.order = (u32)cursor_uleb(cursor);
        u64 flags = cursor_uleb(cursor);
        symbol.made_up = flags & SYMBOL_IS_MADE_UP;
        symbol.is_doubtful = flags & SYMBOL_IS_DOUBTFUL;
        symbol.may_be_ada = flags & SYMBOL_MAY_BE_ADA;
        symbol.aliases = follow_reference(cursor, strings, flags >> SYMBOL_FLAG_BITS);
        if ((symbol.name = read_reference(cursor, strings)))
            name_table_add_symbol(table, symbol);
    }
}

static void read_lines(struct cursor *cursor, const string_list *strings, struct name_table *table)
{
    struct line_range range = {0};
    source_frames frames = {0};
    for (u64 left = cursor_uleb(cursor); left && !cursor->failed; left--) {
        range.start += cursor_uleb(cursor);
        range.size = cursor_uleb(cursor);
        range.time = cursor_uleb(cursor);
        frames.count = 0;
        for (u64 count = cursor_uleb(cursor); frames.count < count && !cursor->failed;) {
            struct source_frame frame = {.function = read_reference(cursor, strings)};
            frame.file = read_reference(cursor, strings);
            frame.line = (u32)cursor_uleb(cursor);
            vec_push(&frames, frame);
        }
        if (frames.count > MOST_INLINE_DEPTH)
            cursor_fail(cursor);
        range.frame_count = (u32)frames.count;
        name_table_add_source(table, range, frames.items);
    }
    vec_deinit(&frames);
}

static void read_code(struct cursor *cursor, struct name_table *table)
{
    for (u64 left = cursor_uleb(cursor); left && !cursor->failed; left--) {
        struct symbol symbol = {.start = cursor_uleb(cursor)};
        symbol.size = cursor_uleb(cursor);
        symbol.time = cursor_uleb(cursor);
        const u8 *code = cursor_bytes(cursor, symbol.size);
        if (code)
            name_table_add_code(table, &symbol, code);
    }
}

static void read_segments(struct cursor *cursor, struct name_provider *names)
{
    while (cursor_left(cursor) && names->segments.count < MAX_SEGMENTS) {
        struct segment segment = {.offset = cursor_uleb(cursor)};
        segment.size = cursor_uleb(cursor);
        segment.address = cursor_uleb(cursor);
        vec_push(&names->segments, segment);
    }
}

struct name_table *names_read(struct cursor *packed)
{
    size_t packed_size = cursor_left(packed);
    const u8 *source = cursor_bytes(packed, packed_size);
    u64 size = ZSTD_getFrameContentSize(source, packed_size);
    if (size > NAMES_ALLOWANCE + NAMES_RATIO * packed_size)
        return NULL;
    AUTO_FREE u8 *plain = xalloc(size);
    if (ZSTD_decompress(plain, size, source, packed_size) != size)
        return NULL;
    struct cursor cursor = cursor_over(plain, size, false);
    struct name_table *table = name_table_create();
    string_list strings = {0};
    for (u64 left = cursor_uleb(&cursor); left && !cursor.failed; left--)
        vec_push(&strings, cursor_string(&cursor));
    read_symbols(&cursor, &strings, table);
    read_lines(&cursor, &strings, table);
    read_code(&cursor, table);
    read_segments(&cursor, &table->provider);
    vec_deinit(&strings);
    name_table_index(table);
    if (cursor.failed)
        name_table_destroy(TAKE(table));
    return table;
}
