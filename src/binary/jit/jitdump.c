/* jit-PID.dump: a header, then a record for each function loaded or moved, and for its lines. */
#include "base/cursor.h"
#include "binary/jit/jit.h"

#define MAGIC 0x4a695444
#define FLAG_CPU_TIMESTAMPS 1
#define RECORD_HEADER_SIZE 16
#define LOAD_FIXED_SIZE 56
#define MOST_TYPES 64 /* there are five, and room for more */
/* V8 adds the size of the ELF header that `perf inject` once put before the code to each line. */
#define V8_LINE_SHIFT 64
#define V8_PADDING 0xdeadbeef
#define FREED_BYTES 16

enum {
    CODE_LOAD,
    CODE_MOVE,
    CODE_DEBUG_INFO,
    CODE_CLOSE,
    CODE_UNWINDING_INFO,
};

struct loaded {
    u64 key; /* the runtime's number for the function */
    size_t symbol;
};

struct dump_reader {
    struct name_table *table;
    TABLE(struct loaded) loaded;
    struct cursor lines;     /* debug information comes just before the code that it is for */
    struct cursor unwinding; /* and so do its tables */
    struct symbol blank;     /* what the current record's symbol starts as */
    u64 line_shift;
    bool is_of_v8;
};

struct dump_record {
    u32 type;
    u64 stamp;
    struct cursor body;
};

/* What must be known of the whole file before any record is taken. */
struct survey {
    u64 first_stamp, last_stamp;
    u64 code, highest_line;             /* of the latest debug information */
    bool has_early_line, has_late_line; /* before V8's first could be; past the function's end */
};

/* Whether a function's record starts here, by its sizes and its two copies of one address. */
static bool starts_load(struct cursor at)
{
    u64 left = cursor_left(&at);
    u32 type = cursor_u32(&at), size = cursor_u32(&at);
    cursor_bytes(&at, sizeof(u64) + 2 * sizeof(u32));
    u64 address = cursor_u64(&at), again = cursor_u64(&at), code_size = cursor_u64(&at);
    return type == CODE_LOAD && size <= left && address && address == again && code_size &&
           code_size < size && size - code_size > LOAD_FIXED_SIZE;
}

/*
 * Damage costs only the records up to the next function. It is common: a forked child that closes
 * its copy of the file writes what the parent had buffered once more.
 */
static struct dump_record take_record(struct cursor *cursor)
{
    struct cursor rest = *cursor;
    struct dump_record record = {.type = cursor_u32(&rest)};
    u64 size = cursor_u32(&rest);
    record.stamp = cursor_u64(&rest);
    record.body =
        cursor_slice(&rest, record.type > MOST_TYPES ? UINT64_MAX : size - RECORD_HEADER_SIZE);
    if (!rest.failed)
        *cursor = rest;
    else
        while (cursor_bytes(cursor, 1) && !starts_load(*cursor))
            continue;
    return record;
}

static void survey_lines(struct survey *survey, struct cursor *body)
{
    survey->code = cursor_u64(body);
    survey->highest_line = 0;
    for (u64 left = cursor_u64(body); left; left--) {
        u64 offset = cursor_u64(body) - survey->code;
        cursor_u64(body);
        cursor_string(body);
        if (body->failed)
            return;
        survey->has_early_line |= offset < V8_LINE_SHIFT;
        survey->highest_line = MAX(survey->highest_line, offset);
    }
}

static struct survey survey_records(struct cursor cursor)
{
    struct survey survey = {0};
    while (cursor_left(&cursor)) {
        struct dump_record record = take_record(&cursor);
        if (record.type == CODE_DEBUG_INFO)
            survey_lines(&survey, &record.body);
        if (record.type != CODE_LOAD || record.body.failed)
            continue;
        survey.first_stamp = survey.first_stamp ? survey.first_stamp : record.stamp;
        survey.last_stamp = record.stamp ? record.stamp : survey.last_stamp;
        cursor_bytes(&record.body, 2 * sizeof(u32) + sizeof(u64));
        if (cursor_u64(&record.body) == survey.code)
            survey.has_late_line |= survey.highest_line > cursor_u64(&record.body);
    }
    return survey;
}

/*
 * The V8 of Node.js 20 writes a script's name from memory that it has freed. The name has its right
 * length, but its first bytes are the allocator's, zeros among them. So it ends where the next
 * entry is seen to start, and is taken from the function's own name: "JS:*f /a/script.js:1:13".
 */
static size_t length_of_v8_name(struct cursor rest, const struct symbol *symbol)
{
    for (size_t length = 0; length + 1 + sizeof(u64) <= cursor_left(&rest); length++)
        if (!rest.at[length] && load_u64(rest.at + length + 1, rest.swap) - symbol->start <=
                                    symbol->size + V8_LINE_SHIFT)
            return length;
    return SIZE_MAX;
}

static bool is_intact(const u8 *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (name[i] < ' ')
            return false;
    return true;
}

static const char *script_of(struct dump_reader *reader, const struct symbol *symbol,
                             const u8 *name, size_t length)
{
    const char *end = symbol->name + strlen(symbol->name);
    for (int numbers = 0; numbers < 2 && end; numbers++)
        end = memrchr(symbol->name, ':', (size_t)(end - symbol->name));
    size_t lost = MIN(length, FREED_BYTES);
    if (!end || (size_t)(end - symbol->name) <= length || *(end - length - 1) != ' ' ||
        memcmp(end - length + lost, name + lost, length - lost) != 0)
        return NULL;
    return strpool_add_n(&reader->table->strings, end - length, length);
}

/* NULL if it is lost. `*last_length` is that of the name before, which the last one is taken to
 * have. */
static const char *take_v8_name(struct dump_reader *reader, struct cursor *cursor,
                                const struct symbol *symbol, size_t *last_length)
{
    if (cursor_left(cursor) > 1 && memcmp(cursor->at, "\xff", 2) == 0)
        return cursor_string(cursor);
    size_t length = length_of_v8_name(*cursor, symbol);
    size_t first_zero = strnlen((const char *)cursor->at, cursor_left(cursor));
    if (length == SIZE_MAX)
        length = *last_length < cursor_left(cursor) ? MAX(*last_length, first_zero) : first_zero;
    const u8 *name = cursor_bytes(cursor, length + 1);
    *last_length = length;
    if (!name)
        return NULL;
    return is_intact(name, length) && !name[length] ? (const char *)name
                                                    : script_of(reader, symbol, name, length);
}

static void add_lines(struct dump_reader *reader, const struct symbol *symbol)
{
    struct cursor cursor = reader->lines;
    reader->lines = cursor_over(NULL, 0, false);
    if (cursor_u64(&cursor) != symbol->start)
        return;
    struct line_range range = {.time = symbol->time, .frame_count = 1};
    struct source_frame frame = {0};
    size_t name_length = 0;
    for (u64 left = cursor_u64(&cursor); !cursor.failed; left--) {
        u64 next = left ? cursor_u64(&cursor) - reader->line_shift : symbol->start + symbol->size;
        range.size = next - range.start;
        if (frame.file && next > range.start && symbol_holds(symbol, range.start))
            name_table_add_source(reader->table, range, &frame);
        if (!left)
            break;
        range.start = next;
        frame.line = cursor_u32(&cursor);
        cursor_u32(&cursor);
        const char *file = reader->is_of_v8 ? take_v8_name(reader, &cursor, symbol, &name_length)
                                            : cursor_string(&cursor);
        if (!file || strcmp(file, "\xff") != 0) /* which stands for the same file again */
            frame.file = file;
    }
}

/* V8 writes a header with no table for each function. */
static void add_unwind_tables(struct name_table *table, struct cursor cursor)
{
    struct unwind_tables tables = {.size = cursor_u64(&cursor)};
    tables.header_size = cursor_u64(&cursor);
    tables.has_room = cursor_u64(&cursor) != 0;
    tables.bytes = cursor_bytes(&cursor, tables.size);
    if (!cursor.failed && tables.header_size < tables.size)
        name_table_add_unwind_tables(table, tables);
}

static void read_load(struct dump_reader *reader, struct cursor *cursor)
{
    struct symbol symbol = reader->blank;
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
    if (symbol.size)
        add_unwind_tables(reader->table, reader->unwinding);
    add_lines(reader, &symbol);
}

static void read_move(struct dump_reader *reader, struct cursor *cursor)
{
    struct symbol symbol = reader->blank;
    cursor_bytes(cursor, 2 * sizeof(u32) + 2 * sizeof(u64));
    symbol.start = cursor_u64(cursor);
    symbol.size = cursor_u64(cursor);
    const struct loaded *loaded = table_find(&reader->loaded, cursor_u64(cursor));
    if (cursor->failed || !loaded)
        return;
    symbol.name = reader->table->symbols.symbols.items[loaded->symbol].name;
    name_table_add_symbol(reader->table, symbol);
}

static bool read_record(struct dump_reader *reader, struct dump_record record)
{
    if (record.type == CODE_LOAD)
        read_load(reader, &record.body);
    else if (record.type == CODE_MOVE)
        read_move(reader, &record.body);
    else if (record.type == CODE_DEBUG_INFO)
        reader->lines = record.body;
    if (record.type != CODE_DEBUG_INFO)
        reader->unwinding =
            record.type == CODE_UNWINDING_INFO ? record.body : cursor_over(NULL, 0, false);
    reader->blank.order++;
    return !record.body.failed;
}

size_t jitdump_parse(struct name_table *table, const u8 *bytes, size_t size,
                     const struct jit_files *files)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    u32 magic = cursor_u32(&cursor);
    cursor.swap = magic != MAGIC;
    cursor_u32(&cursor);
    u32 header_size = cursor_u32(&cursor);
    cursor_u32(&cursor);
    bool is_of_v8 = cursor_u32(&cursor) == V8_PADDING;
    cursor_bytes(&cursor, sizeof(u32) + sizeof(u64));
    bool is_by_counter = cursor_u64(&cursor) & FLAG_CPU_TIMESTAMPS;
    if (cursor.failed || (cursor.swap && magic != __builtin_bswap32(MAGIC)))
        return 1;
    cursor = cursor_from(cursor, header_size);
    struct survey survey = survey_records(cursor);
    struct jit_clock clock =
        jit_clock_find(&files->timing, survey.first_stamp, survey.last_stamp, is_by_counter);
    bool is_shifted = (is_of_v8 || survey.has_late_line) && !survey.has_early_line;
    struct dump_reader reader = {.table = table,
                                 .lines = cursor_over(NULL, 0, false),
                                 .unwinding = cursor_over(NULL, 0, false),
                                 .is_of_v8 = is_of_v8,
                                 .blank.is_doubtful = clock.rate <= 0,
                                 .line_shift = is_shifted ? V8_LINE_SHIFT : 0};
    size_t bad = cursor.failed;
    while (cursor_left(&cursor)) {
        u64 offset = header_size + cursor_offset(&cursor);
        struct dump_record record = take_record(&cursor);
        u64 time = reader.blank.is_doubtful ? growth_time_at(&files->dump_growth, offset)
                                            : jit_clock_time(&clock, record.stamp);
        reader.blank.time = MAX(time, files->forked_at);
        bad += !read_record(&reader, record);
    }
    table_deinit(&reader.loaded);
    return bad;
}
