#include "formats/inject/amended_copy.h"

#include <errno.h>

#include "base/file.h"
#include "formats/features.h"
#include "formats/header.h"
#include "formats/inputs/thread_files.h"
#include "formats/layout.h"
#include "formats/record_stream.h"

#define FLUSH_SIZE (256 * KIB)

struct copy {
    const struct input_file *input;
    const struct amendments *amendments;
    const struct output_file *output;
    struct recording recording;
    struct file_header header;            /* of a file */
    struct cursor sections[FEATURE_BITS]; /* those that it has, unless it is unfinished */
    buffer ready;
    u64 written;
    int failure;
};

static void flush(struct copy *copy)
{
    if (!copy->failure && !file_write_all(copy->output->fd, copy->ready.items, copy->ready.count))
        copy->failure = errno;
    copy->written += copy->ready.count;
    copy->ready.count = 0;
}

static void put_rest(buffer *bytes, struct cursor cursor)
{
    buffer_put(bytes, cursor.at, cursor_left(&cursor));
}

static struct cursor take_section(struct cursor whole, struct cursor *index)
{
    struct cursor rest = cursor_from(whole, cursor_u64(index));
    return cursor_slice(&rest, cursor_u64(index));
}

static void read_sections(struct copy *copy, bool is_whole)
{
    struct cursor whole = cursor_over(copy->input->bytes, copy->input->size, false);
    struct file_header *header = &copy->header;
    memcpy(header, whole.at, MIN(sizeof(*header), copy->input->size));
    struct cursor index = cursor_from(whole, header->data.offset + header->data.size);
    for (unsigned feature = 0;
         is_whole && header->size >= sizeof(*header) && feature < FEATURE_BITS; feature++)
        if (header->features[feature / 64] & BIT(feature % 64))
            copy->sections[feature] = take_section(whole, &index);
}

static bool is_kept(const struct copy *copy, unsigned feature)
{
    return copy->sections[feature].at && feature != FEATURE_COMPRESSED &&
           feature != FEATURE_BUILD_ID && feature != FEATURE_DIRECTORY;
}

static void put_build_ids(buffer *bytes, const struct copy *copy, u32 type)
{
    if (!copy->recording.is_pipe)
        vec_each (entry, &copy->recording.build_ids)
            feature_write_build_id(bytes, type, entry);
    vec_each (entry, &copy->amendments->build_ids)
        feature_write_build_id(bytes, type, entry);
}

static void put_header_as_records(struct copy *copy)
{
    const struct file_header *header = &copy->header;
    struct cursor whole = cursor_over(copy->input->bytes, copy->input->size, false);
    struct cursor attrs = cursor_from(whole, header->attrs.offset);
    buffer *bytes = &copy->ready;
    for (size_t i = 0; i < copy->recording.events.events.count; i++) {
        size_t start = record_begin(bytes, RECORD_ATTR, 0);
        put_rest(bytes, cursor_slice(&attrs, header->attr_size - sizeof(struct file_section)));
        struct cursor ids = take_section(whole, &attrs);
        copy->failure = cursor_left(&ids) > RECORD_MAX_SIZE - KIB ? E2BIG : copy->failure;
        put_rest(bytes, ids);
        record_end(bytes, start);
    }
    for (unsigned feature = FEATURE_HOSTNAME; feature < FEATURE_BITS; feature++) {
        if (!is_kept(copy, feature) ||
            cursor_left(&copy->sections[feature]) > RECORD_MAX_SIZE - KIB)
            continue;
        size_t start = record_begin(bytes, RECORD_FEATURE, 0);
        buffer_u64(bytes, feature);
        put_rest(bytes, copy->sections[feature]);
        buffer_align(bytes, start, sizeof(u64));
        record_end(bytes, start);
    }
    if (copy->recording.tracing_data.count)
        feature_write_tracing_record(bytes, &copy->recording.tracing_data);
}

/*
 * A new map goes just before the first record that is not older. So it comes no later than its
 * sample, and raises no round's newest time.
 */
static void put_maps_up_to(struct copy *copy, u64 time, size_t *next)
{
    const struct amendments *amendments = copy->amendments;
    for (; *next < amendments->maps.count && amendments->maps.items[*next].time <= time; ++*next) {
        const struct record *map = &amendments->maps.items[*next];
        record_encode(&copy->ready, &copy->recording.events.events.items[map->event].attr, map);
    }
}

static bool says_compressed(struct raw_record record)
{
    return record.type == RECORD_FEATURE && cursor_u64(&record.body) == FEATURE_COMPRESSED;
}

static void put_records(struct copy *copy, struct cursor data, bool as_pipe)
{
    struct record_stream stream;
    struct thread_files threads;
    size_t next_map = 0;
    bool owes_build_ids = as_pipe;
    record_stream_init(&stream, copy->input, data, true);
    thread_files_init(&threads, copy->input, &copy->recording.events);
    for (struct raw_record record;
         !copy->failure && thread_files_next(&threads, &stream, &record);) {
        if (record.type < RECORD_ATTR && owes_build_ids)
            put_build_ids(&copy->ready, copy, RECORD_BUILD_ID);
        owes_build_ids &= record.type >= RECORD_ATTR;
        if (record.type < RECORD_ATTR && next_map < copy->amendments->maps.count)
            put_maps_up_to(copy, record_time(&copy->recording.events, record.bytes), &next_map);
        if (says_compressed(record))
            continue;
        buffer_put(&copy->ready, record.bytes, record_size(record.bytes, false));
        put_rest(&copy->ready, record.payload);
        if (copy->ready.count >= FLUSH_SIZE)
            flush(copy);
    }
    thread_files_deinit(&threads);
    record_stream_deinit(&stream);
    flush(copy);
}

static void put_sections(struct copy *copy)
{
    struct file_header *header = &copy->header;
    AUTO_BUFFER contents = {0};
    VEC(struct file_section) index = {0};
    header->data.size = copy->written - header->data.offset;
    memset(header->features, 0, sizeof(header->features));
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        size_t start = contents.count;
        if (feature == FEATURE_BUILD_ID)
            put_build_ids(&contents, copy, 0);
        else if (feature == FEATURE_AUXTRACE && is_kept(copy, feature)) /* places in the old file */
            buffer_u64(&contents, 0);
        else if (is_kept(copy, feature))
            put_rest(&contents, copy->sections[feature]);
        if (contents.count == start && !is_kept(copy, feature))
            continue;
        vec_push(&index, (struct file_section){start, contents.count - start});
        header->features[feature / 64] |= BIT(feature % 64);
    }
    vec_each (section, &index) {
        section->offset += copy->written + index.count * sizeof(*section);
        buffer_put(&copy->ready, section, sizeof(*section));
    }
    vec_deinit(&index);
    buffer_put(&copy->ready, contents.items, contents.count);
    flush(copy);
    if (!copy->failure &&
        pwrite(copy->output->fd, header, MIN(sizeof(*header), header->size), 0) < 0)
        copy->failure = errno;
}

static struct error *write_copy(struct copy *copy, const struct diag *diag)
{
    struct header_result result;
    TRY(header_read(copy->input, diag, &copy->recording, &result));
    if (copy->recording.events.swap)
        return error_remedy(error_new("%s is in the other byte order", copy->input->name),
                            "Inject on the machine that recorded it; ferv reads it as it is.");
    bool as_pipe = copy->recording.is_pipe || copy->output->is_pipe;
    if (!copy->recording.is_pipe)
        read_sections(copy, !result.is_cut && !result.is_unfinished);
    if (as_pipe) {
        buffer_u64(&copy->ready, FILE_MAGIC);
        buffer_u64(&copy->ready, PIPE_HEADER_SIZE);
    } else {
        buffer_put(&copy->ready, copy->input->bytes, copy->header.data.offset);
    }
    if (as_pipe && !copy->recording.is_pipe)
        put_header_as_records(copy);
    put_records(copy, result.data, as_pipe);
    if (!as_pipe)
        put_sections(copy);
    if (input_file_changed(copy->input))
        return input_file_change_error(copy->input->name);
    if (copy->failure == E2BIG)
        return error_remedy(
            error_new("%s has too many threads or CPUs for a pipe", copy->input->name),
            "Name a file with -o.");
    return copy->failure && copy->failure != EPIPE
               ? error_new("cannot write %s: %s", copy->output->path, strerror(copy->failure))
               : NULL;
}

struct error *amended_copy_write(const struct input_file *input, const struct diag *diag,
                                 const struct amendments *amendments,
                                 const struct output_file *output)
{
    AUTO_FREE struct copy *copy = xzalloc(1, sizeof(*copy));
    copy->input = input;
    copy->amendments = amendments;
    copy->output = output;
    struct error *error = write_copy(copy, diag);
    recording_deinit(&copy->recording);
    buffer_deinit(&copy->ready);
    return error;
}
