/* The parsers that take plain bytes. */
#include <zstd.h>

#include "analysis/stacks/call_counts.h"
#include "binary/jit/jit.h"
#include "event/parse.h"
#include "formats/names_io.h"
#include "fuzz.h"
#include "runtime/go/go_table.h"

static void use_table(struct name_table *table)
{
    struct name_provider *names = &table->provider;
    struct name_table *copy = name_table_create();
    source_frames frames = {0};
    struct symbol found;
    u8 code[256];
    name_table_index(table);
    vec_each (symbol, &table->symbols.symbols) {
        names->ops->source(names, symbol->start + 1, symbol->time, &frames);
        if (names->ops->symbol(names, symbol->start, symbol->time, &found) &&
            found.size <= sizeof(code))
            names->ops->code(names, &found, code);
    }
    name_table_merge(copy, table);
    vec_deinit(&frames);
    name_table_destroy(copy);
    name_table_destroy(table);
}

/* In a recording these lie behind a checksum, which no mutation would pass. */
void fuzz_names(const u8 *bytes, size_t size)
{
    AUTO_FREE u8 *packed = xalloc(ZSTD_compressBound(size));
    struct cursor cursor =
        cursor_over(packed, ZSTD_compress(packed, ZSTD_compressBound(size), bytes, size, 1), false);
    struct name_table *table = names_read(&cursor);
    if (table)
        use_table(table);
}

void fuzz_perf_map(const u8 *bytes, size_t size)
{
    struct name_table *table = name_table_create();
    AUTO_BUFFER text = {0};
    buffer_put(&text, bytes, size);
    perf_map_parse(table, buffer_as_text(&text), size, &JIT_FILES_NONE);
    use_table(table);
}

void fuzz_jitdump(const u8 *bytes, size_t size)
{
    struct name_table *table = name_table_create();
    jitdump_parse(table, bytes, size, &(struct jit_files){.timing = jit_timing_of_monotonic()});
    use_table(table);
}

/* FUZZ_PROGRAM is the one that wrote the seed. */
void fuzz_gmon(const u8 *bytes, size_t size)
{
    struct gmon gmon = {0};
    struct call_counts counts = {0};
    struct error *error = gmon_read(&gmon, bytes, size, "");
    error_destroy(error ? error : call_counts_init(&counts, &gmon, getenv("FUZZ_PROGRAM")));
    call_counts_deinit(&counts);
    gmon_deinit(&gmon);
}

void fuzz_go_table(const u8 *bytes, size_t size)
{
    struct go_table table;
    struct go_function function;
    struct source_frame frame;
    i32 frame_size;
    if (!go_table_parse(&table, bytes, size))
        return;
    for (u64 address = table.text_start; address - table.text_start < 4096; address += 37)
        if (go_table_find(&table, address, &function) &&
            go_frame_size(&table, &function, address, &frame_size))
            go_source(&table, &function, address, &frame);
}

void fuzz_events(const u8 *bytes, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)bytes, size);
    struct evlist events = {0};
    error_destroy(evlist_parse(&events, text));
    evlist_deinit(&events);
}
