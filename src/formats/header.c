#include "formats/header.h"

#include "base/limits.h"
#include "formats/attr_io.h"
#include "formats/features.h"
#include "formats/layout.h"
#include "formats/packaging.h"

static struct error *not_a_recording(const struct input_file *file, const char *reason)
{
    TRY(packaging_check(file));
    return error_remedy(error_new("%s is not a recording: %s", file->name, reason),
                        "Make one with 'ferv record' or 'perf record', and name it with -i FILE.");
}

static struct error *damaged_header(const struct input_file *file)
{
    return error_remedy(
        error_new("%s is damaged or cut short: its list of events cannot be read", file->name),
        "Copy it again, or make a new recording.");
}

static struct file_section read_section(struct cursor *cursor)
{
    u64 offset = cursor_u64(cursor);
    return (struct file_section){offset, cursor_u64(cursor)};
}

static struct cursor contents_of(struct cursor whole, struct file_section section)
{
    struct cursor rest = cursor_from(whole, section.offset);
    return cursor_slice(&rest, section.size);
}

static void add_event(struct evlist *events, const struct perf_event_attr *attr, struct cursor ids)
{
    evlist_add(events, attr, NULL);
    while (cursor_left(&ids) >= sizeof(u64))
        evlist_add_id(events, (u32)events->events.count - 1, cursor_u64(&ids));
}

static bool read_attrs(struct evlist *events, struct cursor whole, const struct file_header *header)
{
    struct cursor attrs = contents_of(whole, header->attrs);
    u64 id_bytes = 0;
    while (cursor_left(&attrs) && events->events.count <= MOST_EVENTS &&
           header->attr_size > sizeof(struct file_section)) {
        struct perf_event_attr attr;
        attr_read(&attrs, header->attr_size - sizeof(struct file_section), &attr);
        struct cursor ids = contents_of(whole, read_section(&attrs));
        id_bytes += cursor_left(&ids);
        if (attrs.failed || ids.failed || id_bytes > (u64)(whole.end - whole.start))
            return false;
        add_event(events, &attr, ids);
    }
    return events->events.count != 0;
}

/* The oldest files name an event by its config. */
static void read_event_type(struct evlist *events, struct cursor body)
{
    u64 config = cursor_u64(&body);
    size_t length = strnlen((const char *)body.at, MIN(cursor_left(&body), 64));
    vec_each (event, &events->events)
        if (event->attr.config == config && event->attr.type != PERF_TYPE_SOFTWARE && length)
            event_rename(event, xstrndup((const char *)body.at, length));
}

static void read_event_update(struct recording *recording, struct chunk_reader *chunks,
                              struct cursor body)
{
    u64 kind = cursor_u64(&body);
    struct event *event = evlist_find_id(&recording->events, cursor_u64(&body));
    if (kind == EVENT_UPDATE_FERV)
        chunk_read(chunks, recording, body);
    else if (kind == EVENT_UPDATE_NAME && event && cursor_left(&body) && *body.at)
        event_rename(event, xstrndup((const char *)body.at, cursor_left(&body)));
}

/* In a pipe, perf may describe the events before it has sent them, so that part is kept for last.
 */
struct scan {
    struct chunk_reader chunks;
    struct cursor event_names;
};

static void read_build_id(struct recording *recording, const struct raw_record *record)
{
    struct cursor entry =
        cursor_over(record->bytes, (size_t)(record->body.end - record->bytes), record->body.swap);
    feature_read_build_id(recording, &entry);
}

void header_read_late(struct recording *recording, struct chunk_reader *chunks,
                      struct raw_record record)
{
    if (record.type == RECORD_BUILD_ID) {
        read_build_id(recording, &record);
    } else if (record.type == RECORD_EVENT_UPDATE &&
               cursor_u64(&record.body) == EVENT_UPDATE_FERV) {
        cursor_u64(&record.body);
        chunk_read(chunks, recording, record.body);
    }
}

static void scan_record(struct recording *recording, struct scan *scan, struct raw_record *record)
{
    struct perf_event_attr attr;
    struct cursor *body = &record->body;
    if (record->type == RECORD_ATTR) {
        attr_read(body, 0, &attr);
        if (!body->failed && recording->events.events.count <= MOST_EVENTS)
            add_event(&recording->events, &attr, *body);
    } else if (record->type == RECORD_EVENT_TYPE) {
        read_event_type(&recording->events, *body);
    } else if (record->type == RECORD_TRACING_DATA) {
        feature_read(recording, FEATURE_TRACING_DATA, record->payload);
    } else if (record->type == RECORD_BUILD_ID) {
        read_build_id(recording, record);
    } else if (record->type == RECORD_EVENT_UPDATE) {
        read_event_update(recording, &scan->chunks, *body);
    } else if (record->type == RECORD_FEATURE) {
        u64 feature = cursor_u64(body);
        if (feature == FEATURE_EVENTS)
            scan->event_names = *body;
        else
            feature_read(recording, feature, *body);
    }
}

/* A pipe has its whole header among the records, and ferv's files have their chunks there. */
static void scan_records(const struct input_file *file, const struct diag *diag,
                         struct recording *recording, struct header_result *result)
{
    struct cursor data = result->data;
    struct record_stream stream;
    record_stream_init(&stream, file, data, false);
    struct scan scan = {.event_names = cursor_over(NULL, 0, false)};
    for (struct raw_record record; record_stream_next(&stream, &record);) {
        if (record.type >= RECORD_ATTR)
            scan_record(recording, &scan, &record);
        else if (!recording->is_pipe && !recording->format_version)
            break;
    }
    feature_read(recording, FEATURE_EVENTS, scan.event_names);
    input_file_release(file, data.start, data.end);
    if (scan.chunks.too_new)
        diag_warn(diag,
                  "%s was written by a later ferv (format %u), so the names that it carries "
                  "are not used: upgrade ferv",
                  file->name, recording->format_version);
    if (scan.chunks.damaged)
        diag_warn(
            diag,
            "%s is damaged: some of the names that it carries cannot be read, or are past a limit",
            file->name);
    if (file->rest)
        result->chunks = scan.chunks;
    else
        chunk_reader_deinit(&scan.chunks);
}

static bool has_feature(const struct file_header *header, unsigned feature)
{
    return header->features[feature / 64] & BIT(feature % 64);
}

/* Returns false if the sections lie past the end of the file. */
static bool read_features(const struct input_file *file, const struct diag *diag,
                          struct recording *recording, struct cursor whole,
                          const struct file_header *header)
{
    struct cursor index = cursor_from(whole, header->data.offset + header->data.size);
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        if (!has_feature(header, feature))
            continue;
        struct cursor section = contents_of(whole, read_section(&index));
        if (index.failed || section.failed)
            return false;
        if (!feature_read(recording, feature, section))
            diag_warn(diag, "%s: header section %u is damaged", file->name, feature);
    }
    return true;
}

static struct error *read_file_header(const struct input_file *file, const struct diag *diag,
                                      struct recording *recording, struct cursor cursor,
                                      struct header_result *result)
{
    struct file_header header = {.size = cursor_u64(&cursor)};
    header.attr_size = cursor_u64(&cursor);
    header.attrs = read_section(&cursor);
    header.data = read_section(&cursor);
    header.event_types = read_section(&cursor);
    bool has_features = false;
    for (size_t i = 0; i < ARRAY_SIZE(header.features) && header.size >= sizeof(header); i++)
        has_features |= (header.features[i] = cursor_u64(&cursor)) != 0;
    result->data = cursor_from(cursor, header.data.offset);
    if (cursor.failed || result->data.failed || !read_attrs(&recording->events, cursor, &header))
        return damaged_header(file);
    if (has_feature(&header, FEATURE_DIRECTORY) && !file->is_folder)
        return error_remedy(
            error_new("%s is part of a recording made with 'perf record --threads'", file->name),
            "Name its folder with -i.");
    recording->data_offset = header.data.offset;
    recording->data_size = header.data.size;
    u64 available = cursor_left(&result->data);
    result->is_cut = header.data.size > available;
    /* A recorder that was killed leaves records past the size that it last wrote down. */
    result->is_unfinished =
        has_features ? !header.data.size && available > 4 * KIB : header.data.size < available;
    if (result->is_cut || result->is_unfinished)
        return NULL;
    result->data = cursor_slice(&result->data, header.data.size);
    result->is_cut = !read_features(file, diag, recording, cursor, &header);
    return NULL;
}

bool header_lacks_end(const struct recording *recording)
{
    return recording->format_version && recording->format_version <= FORMAT_VERSION &&
           !recording_knows(recording, FACT_WALL_TIME);
}

static struct error *read_all(const struct input_file *file, const struct diag *diag,
                              struct recording *recording, struct header_result *result)
{
    struct cursor cursor = cursor_over(file->bytes, file->size, false);
    u64 magic = cursor_u64(&cursor);
    *result = (struct header_result){0};
    if (!file->size)
        return not_a_recording(file, "it is empty");
    recording->events.swap = cursor.swap = magic == __builtin_bswap64(FILE_MAGIC);
    if (magic != FILE_MAGIC && magic != FILE_MAGIC_OLD && !cursor.swap)
        return not_a_recording(file, "it does not start as perf.data does");
    struct cursor after_size = cursor;
    recording->is_pipe = cursor_u64(&after_size) == PIPE_HEADER_SIZE;
    if (recording->is_pipe)
        result->data = cursor_slice(&after_size, cursor_left(&after_size));
    else
        TRY(read_file_header(file, diag, recording, cursor, result));
    scan_records(file, diag, recording, result);
    result->is_unfinished |= !file->rest && header_lacks_end(recording);
    if (recording->events.events.count > MOST_EVENTS)
        return error_new("%s has more events than the limit of %d", file->name, MOST_EVENTS);
    return recording->events.events.count ? NULL : damaged_header(file);
}

struct error *header_read(const struct input_file *file, const struct diag *diag,
                          struct recording *recording, struct header_result *result)
{
    struct error *error = read_all(file, diag, recording, result);
    return input_file_changed(file) ? error_first(input_file_change_error(file->name), error)
                                    : error;
}
