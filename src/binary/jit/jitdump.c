/* jit-PID.dump: a header, then a record for each function loaded or moved, and for its lines. */
#include "base/cursor.h"
#include "binary/jit/jit.h"

#define MAGIC 0x4a695444
#define FLAG_CPU_TIMESTAMPS 1
#define RECORD_HEADER_SIZE 16

enum {
    CODE_LOAD,
    CODE_MOVE,
    CODE_DEBUG_INFO,
};

struct loaded {
    u64 key; /* the runtime's number for the function */
    size_t symbol;
};

struct dump_reader {
    struct name_table *table;
    TABLE(struct loaded) loaded;
    struct cursor lines; /* debug information comes just before the code that it is for */
    u64 time;
    u32 order;
};

static void add_lines(struct dump_reader *reader, const struct symbol *symbol)
{
    struct cursor cursor = reader->lines;
    reader->lines = cursor_over(NULL, 0, false);
    if (cursor_u64(&cursor) != symbol->start)
        return;
    struct line_range range = {.time = symbol->time, .frame_count = 1};
    struct source_frame frame = {0};
    for (u64 left = cursor_u64(&cursor); !cursor.failed; left--) {
        u64 next = left ? cursor_u64(&cursor) : symbol->start + symbol->size;
        range.size = next - range.start;
        if (frame.file && next > range.start && symbol_holds(symbol, range.start))
            name_table_add_source(reader->table, range, &frame);
        if (!left)
            break;
        range.start = next;
        frame.line = cursor_u32(&cursor);
        cursor_u32(&cursor);
        const char *file = cursor_string(&cursor);
        if (strcmp(file, "\xff") != 0) /* which stands for the same file again */
            frame.file = file;
    }
}

static void read_load(struct dump_reader *reader, struct cursor *cursor)
{
    struct symbol symbol = {.time = reader->time, .order = reader->order++};
    cursor_bytes(cursor, 2 * sizeof(u32) + sizeof(u64));
    symbol.start = cursor_u64(cursor);
    symbol.size = cursor_u64(cursor);
    u64 number = cursor_u64(cursor);
    symbol.name = cursor_string(cursor);
    const u8 *code = cursor_bytes(cursor, symbol.size);
    if (cursor->failed || !*symbol.name)
        return;
    table_get(&reader->loaded, number)->symbol = reader->table->symbols.symbols.count;
    name_table_add_symbol(reader->table, symbol);
    name_table_add_code(reader->table, &symbol, code);
    add_lines(reader, &symbol);
}

static void read_move(struct dump_reader *reader, struct cursor *cursor)
{
    struct symbol symbol = {.time = reader->time, .order = reader->order++};
    cursor_bytes(cursor, 2 * sizeof(u32) + 2 * sizeof(u64));
    symbol.start = cursor_u64(cursor);
    symbol.size = cursor_u64(cursor);
    const struct loaded *loaded = table_find(&reader->loaded, cursor_u64(cursor));
    if (cursor->failed || !loaded)
        return;
    symbol.name = reader->table->symbols.symbols.items[loaded->symbol].name;
    name_table_add_symbol(reader->table, symbol);
}

static bool read_record(struct dump_reader *reader, struct cursor *cursor, bool use_times)
{
    u32 type = cursor_u32(cursor);
    u64 size = cursor_u32(cursor), time = cursor_u64(cursor);
    struct cursor body = cursor_slice(cursor, size - RECORD_HEADER_SIZE);
    reader->time = use_times ? time : 0;
    if (type == CODE_LOAD)
        read_load(reader, &body);
    else if (type == CODE_MOVE)
        read_move(reader, &body);
    else if (type == CODE_DEBUG_INFO)
        reader->lines = body;
    return !body.failed;
}

size_t jitdump_parse(struct name_table *table, const u8 *bytes, size_t size, bool same_clock)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    u32 magic = cursor_u32(&cursor);
    cursor.swap = magic != MAGIC;
    cursor_u32(&cursor);
    u32 header_size = cursor_u32(&cursor);
    cursor_bytes(&cursor, 3 * sizeof(u32) + sizeof(u64));
    bool use_times = !(cursor_u64(&cursor) & FLAG_CPU_TIMESTAMPS) && same_clock;
    if (cursor.failed || (cursor.swap && magic != __builtin_bswap32(MAGIC)))
        return 1;
    cursor = cursor_from(cursor, header_size);
    struct dump_reader reader = {.table = table, .lines = cursor_over(NULL, 0, false)};
    size_t bad = cursor.failed;
    while (cursor_left(&cursor))
        bad += !read_record(&reader, &cursor, use_times);
    table_deinit(&reader.loaded);
    return bad;
}
