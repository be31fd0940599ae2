#include "formats/chunks.h"

#include "event/record.h"
#include "formats/books_io.h"
#include "formats/counts_io.h"
#include "formats/features.h"
#include "formats/layout.h"
#include "formats/names_io.h"

#define MAX_PIECE_SIZE (60 * KIB)

#define LONGEST_SOURCE_LINE 500

enum chunk_kind {
    CHUNK_START = 1,
    CHUNK_MODULE = 2,
    CHUNK_FACTS = 3,
    CHUNK_COUNTS = 4,
    CHUNK_INTERVALS = 5,
    CHUNK_BOOKS = 6,
    CHUNK_OMISSIONS = 7,
    CHUNK_LOCKS = 10,
    CHUNK_CMDLINES = 11,
    CHUNK_FUNCTIONS = 12,
    CHUNK_SOURCE = 13,
    CHUNK_PROBES = 14,
    CHUNK_CALLERS = 15,
    CHUNK_CALLS = 16,
};

enum {
    MODULE_IS_FINISHED = 1,
    MODULE_HAD_DEBUG_INFO = 2,
    MODULE_IS_FOREIGN = 4,
    MODULE_LANGUAGE = 16, /* times its number, of which there are as many */
};

/* Takes `body`. */
static void write_chunk(buffer *bytes, const struct recording *recording, enum chunk_kind kind,
                        buffer *body)
{
    size_t done = 0;
    do {
        size_t size = MIN(body->count - done, MAX_PIECE_SIZE);
        size_t start = record_begin(bytes, RECORD_EVENT_UPDATE, 0);
        buffer_u64(bytes, EVENT_UPDATE_FERV);
        buffer_u64(bytes, recording->events.events.items[0].ids.items[0]);
        buffer_u16(bytes, FORMAT_VERSION);
        buffer_u16(bytes, (u16)kind);
        buffer_u32(bytes, (u32)body->count);
        buffer_u32(bytes, (u32)done);
        buffer_u32(bytes, (u32)size);
        if (size)
            buffer_put(bytes, body->items + done, size);
        buffer_align(bytes, start, sizeof(u64));
        record_end(bytes, start);
        done += size;
    } while (done < body->count);
    buffer_deinit(body);
}

void chunk_write_start(buffer *bytes, const struct recording *recording)
{
    buffer body = {0};
    AUTO_BUFFER section = {0};
    buffer_string(&body, recording->target);
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        section.count = 0;
        if (feature == FEATURE_EVENTS || !feature_write(recording, feature, &section))
            continue;
        buffer_uleb(&body, feature);
        buffer_uleb(&body, section.count);
        buffer_put(&body, section.items, section.count);
    }
    write_chunk(bytes, recording, CHUNK_START, &body);
}

static bool read_start(struct recording *recording, struct cursor *body)
{
    recording->target = strpool_add(&recording->strings, cursor_string(body));
    while (cursor_left(body)) {
        u64 feature = cursor_uleb(body);
        feature_read(recording, feature, cursor_slice(body, cursor_uleb(body)));
    }
    return !body->failed;
}

static void write_build_id(buffer *body, const struct build_id *id)
{
    buffer_u8(body, id->size);
    buffer_put(body, id->bytes, id->size);
}

static struct build_id read_build_id(struct cursor *body)
{
    u8 size = cursor_u8(body);
    return build_id_from(cursor_bytes(body, size), size);
}

void chunk_write_module(buffer *bytes, const struct recording *recording,
                        const struct stored_module *module)
{
    const struct module_key *key = &module->key.details;
    const u64 numbers[] = {
        key->kind,
        key->major,
        key->minor,
        key->inode,
        key->generation,
        module->identity.inode,
        module->identity.size,
        module->identity.mtime,
        (module->is_finished ? MODULE_IS_FINISHED : 0U) |
            (module->had_debug_info ? MODULE_HAD_DEBUG_INFO : 0U) |
            (module->is_foreign ? MODULE_IS_FOREIGN : 0U) | module->language * MODULE_LANGUAGE,
    };
    buffer body = {0};
    buffer_string(&body, module->key.path);
    write_build_id(&body, &key->build_id);
    write_build_id(&body, &module->identity.build_id);
    array_each (number, numbers)
        buffer_uleb(&body, *number);
    buffer_string(&body, module->problem ? module->problem : "");
    if (module->names)
        names_write(&body, module->names);
    write_chunk(bytes, recording, CHUNK_MODULE, &body);
}

static bool read_module(struct recording *recording, struct cursor *body)
{
    struct stored_module module = {.key.path =
                                       strpool_add(&recording->strings, cursor_string(body))};
    struct module_key *key = &module.key.details;
    key->build_id = read_build_id(body);
    module.identity.build_id = read_build_id(body);
    key->kind = (u8)cursor_uleb(body);
    key->major = (u32)cursor_uleb(body);
    key->minor = (u32)cursor_uleb(body);
    key->inode = cursor_uleb(body);
    key->generation = cursor_uleb(body);
    module.identity.inode = cursor_uleb(body);
    module.identity.size = cursor_uleb(body);
    module.identity.mtime = cursor_uleb(body);
    u64 flags = cursor_uleb(body);
    module.is_foreign = flags & MODULE_IS_FOREIGN;
    u64 language = flags / MODULE_LANGUAGE % MODULE_LANGUAGE;
    module.language = language < LANGUAGE_COUNT ? (enum language)language : LANGUAGE_NONE;
    module.is_finished = flags & MODULE_IS_FINISHED;
    module.had_debug_info = flags & MODULE_HAD_DEBUG_INFO;
    const char *problem = cursor_string(body);
    module.problem = *problem ? strpool_add(&recording->strings, problem) : NULL;
    if (body->failed || (cursor_left(body) && !(module.names = names_read(body))))
        return false;
    struct stored_module *entry = table_get(&recording->modules, module.key);
    name_table_destroy(entry->names);
    *entry = module;
    return true;
}

void chunk_write_facts(buffer *bytes, const struct recording *recording)
{
    buffer body = {0};
    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        if (recording_knows(recording, fact)) {
            buffer_uleb(&body, fact);
            buffer_uleb(&body, recording->facts[fact]);
        }
    }
    write_chunk(bytes, recording, CHUNK_FACTS, &body);
}

static bool read_facts(struct recording *recording, struct cursor *body)
{
    while (cursor_left(body)) {
        u64 fact = cursor_uleb(body), value = cursor_uleb(body);
        if (fact < FACT_COUNT && !body->failed)
            recording_set_fact(recording, (enum fact)fact, value);
    }
    return !body->failed;
}

void chunk_write_counts(buffer *bytes, const struct recording *recording)
{
    buffer body = {0};
    counts_write(&body, &recording->counted, &recording->counts);
    write_chunk(bytes, recording, CHUNK_COUNTS, &body);
}

void chunk_write_books(buffer *bytes, const struct recording *recording)
{
    buffer body = {0};
    books_write(&body, &recording->books);
    write_chunk(bytes, recording, CHUNK_BOOKS, &body);
}

void chunk_write_intervals(buffer *bytes, const struct recording *recording, buffer *lists)
{
    write_chunk(bytes, recording, CHUNK_INTERVALS, lists);
}

void chunk_write_omissions(buffer *bytes, const struct recording *recording,
                           const string_vec *sentences)
{
    buffer body = {0};
    vec_each (sentence, sentences)
        buffer_string(&body, *sentence);
    write_chunk(bytes, recording, CHUNK_OMISSIONS, &body);
}

static bool read_omissions(struct recording *recording, struct cursor *body)
{
    recording->omissions.count = 0;
    while (cursor_left(body)) {
        const char *sentence = cursor_string(body);
        if (*sentence)
            vec_push(&recording->omissions, strpool_add(&recording->strings, sentence));
    }
    return !body->failed;
}

void chunk_write_lock(buffer *bytes, const struct recording *recording,
                      const struct named_lock *lock)
{
    buffer body = {0};
    named_lock_write(&body, lock);
    write_chunk(bytes, recording, CHUNK_LOCKS, &body);
}

void chunk_add_cmdline(buffer *entries, const struct record *record)
{
    buffer_uleb(entries, (u32)record->pid);
    buffer_uleb(entries, record->time);
    buffer_string(entries, record->cmdline ? record->cmdline : "");
}

void chunk_write_cmdlines(buffer *bytes, const struct recording *recording, buffer *entries)
{
    write_chunk(bytes, recording, CHUNK_CMDLINES, entries);
}

static bool read_cmdlines(struct recording *recording, struct cursor *body)
{
    while (cursor_left(body)) {
        struct stored_cmdline entry = {.pid = (i32)cursor_uleb(body),
                                       .order = (u32)recording->cmdlines.count};
        entry.time = cursor_uleb(body);
        const char *text = cursor_string(body);
        if (body->failed || strlen(text) > LONGEST_CMDLINE)
            return false;
        entry.text = *text ? strpool_add(&recording->strings, text) : NULL;
        vec_push(&recording->cmdlines, entry);
    }
    return true;
}

void chunk_add_function(buffer *entries, const struct interpreted_function *function)
{
    buffer_uleb(entries, function->address / INTERPRETED_LINES);
    buffer_uleb(entries, function->kind);
    buffer_uleb(entries, function->first_line);
    buffer_string(entries, function->name);
    buffer_string(entries, function->file);
}

void chunk_write_functions(buffer *bytes, const struct recording *recording, buffer *entries)
{
    write_chunk(bytes, recording, CHUNK_FUNCTIONS, entries);
}

static bool read_functions(struct recording *recording, struct cursor *body)
{
    while (cursor_left(body)) {
        struct interpreted_function function = {.address = cursor_uleb(body) * INTERPRETED_LINES};
        function.kind = (u8)cursor_uleb(body);
        function.first_line = (u32)cursor_uleb(body);
        function.name = cursor_string(body);
        function.file = cursor_string(body);
        if (body->failed)
            return false;
        recording_add_function(recording, function);
    }
    return true;
}

void chunk_write_source(buffer *bytes, const struct recording *recording,
                        const struct stored_source *source)
{
    buffer body = {0};
    buffer_string(&body, source->key);
    buffer_uleb(&body, source->hash);
    vec_each (line, &source->lines) {
        AUTO_FREE char *start = xstrndup(line->text, strnlen(line->text, LONGEST_SOURCE_LINE));
        buffer_uleb(&body, line->key);
        buffer_string(&body, start);
    }
    write_chunk(bytes, recording, CHUNK_SOURCE, &body);
}

static bool read_source(struct recording *recording, struct cursor *body)
{
    struct stored_source source = {.key = cursor_string(body)};
    source.hash = cursor_uleb(body);
    while (cursor_left(body) && !body->failed) {
        u64 number = cursor_uleb(body);
        table_get(&source.lines, number)->text = cursor_string(body);
    }
    if (!body->failed)
        recording_add_source(recording, &source);
    table_deinit(&source.lines);
    return !body->failed;
}

void chunk_write_probes(buffer *bytes, const struct recording *recording)
{
    buffer body = {0};
    probes_write(&body, &recording->calls);
    write_chunk(bytes, recording, CHUNK_PROBES, &body);
}

void chunk_write_callers(buffer *bytes, const struct recording *recording, size_t first)
{
    buffer body = {0};
    callers_write(&body, &recording->calls, first);
    write_chunk(bytes, recording, CHUNK_CALLERS, &body);
}

void chunk_write_calls(buffer *bytes, const struct recording *recording, struct call_packer *calls)
{
    write_chunk(bytes, recording, CHUNK_CALLS, &calls->body);
}

static bool read_body(struct recording *recording, u16 kind, struct cursor body)
{
    switch (kind) {
    case CHUNK_START:
        return read_start(recording, &body);
    case CHUNK_MODULE:
        return read_module(recording, &body);
    case CHUNK_LOCKS:
        return named_locks_read(&body, &recording->locks, &recording->strings);
    case CHUNK_CMDLINES:
        return read_cmdlines(recording, &body);
    case CHUNK_FUNCTIONS:
        return read_functions(recording, &body);
    case CHUNK_SOURCE:
        return read_source(recording, &body);
    case CHUNK_FACTS:
        return read_facts(recording, &body);
    case CHUNK_OMISSIONS:
        return read_omissions(recording, &body);
    case CHUNK_COUNTS:
        return counts_read(&body, &recording->counted, &recording->counts);
    case CHUNK_BOOKS:
        return books_read(&body, &recording->books);
    case CHUNK_PROBES:
        return probes_read(&body, &recording->calls, &recording->strings);
    case CHUNK_CALLERS:
        return callers_read(&body, &recording->calls, &recording->strings);
    case CHUNK_CALLS:
        calls_keep(&recording->calls, body);
        return true;
    default:
        return true;
    }
}

/* Returns whether the piece has completed its chunk, which is then in `body`. */
static bool join_piece(struct chunk_reader *reader, struct cursor piece, struct cursor *body)
{
    u32 total = cursor_u32(&piece), offset = cursor_u32(&piece), size = cursor_u32(&piece);
    const u8 *bytes = cursor_bytes(&piece, size);
    if (!offset)
        reader->pending.count = 0;
    if (!bytes || offset != reader->pending.count) {
        reader->damaged++;
        return false;
    }
    buffer_put(&reader->pending, bytes, size);
    *body = cursor_over(reader->pending.items, reader->pending.count, piece.swap);
    return reader->pending.count == total;
}

void chunk_read(struct chunk_reader *reader, struct recording *recording, struct cursor piece)
{
    u16 version = cursor_u16(&piece), kind = cursor_u16(&piece);
    struct cursor body;
    recording->format_version = MAX(recording->format_version, version);
    if (version > FORMAT_VERSION)
        reader->too_new++;
    else if (kind != CHUNK_INTERVALS && join_piece(reader, piece, &body))
        reader->damaged += !read_body(recording, kind, body);
}

void chunk_read_intervals(struct chunk_reader *reader, struct interval_store *store,
                          struct cursor piece)
{
    u16 version = cursor_u16(&piece), kind = cursor_u16(&piece);
    struct cursor body;
    if (version <= FORMAT_VERSION && kind == CHUNK_INTERVALS && join_piece(reader, piece, &body))
        reader->damaged += !interval_store_read(store, &body);
}

void chunk_reader_deinit(struct chunk_reader *reader)
{
    buffer_deinit(&reader->pending);
}
