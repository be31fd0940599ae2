#include "formats/writer.h"

#include <errno.h>
#include <zstd.h>

#include "base/file.h"
#include "formats/attr_io.h"
#include "formats/chunks.h"
#include "formats/features.h"

#define FLUSH_SIZE (256 * KIB)
#define MAX_PACKED_SIZE (60 * KIB)

_Static_assert(FLUSH_SIZE + 2 * RECORD_MAX_SIZE < COMPRESSED_BLOCK_SIZE,
               "a flush fits perf's buffer");

static void write_ready(struct writer *writer)
{
    if (!writer->failure &&
        !file_write_all(writer->file->fd, writer->ready.items, writer->ready.count))
        writer->failure = errno;
    writer->written += writer->failure ? 0 : writer->ready.count;
    writer->ready.count = 0;
}

static void rewrite_header(struct writer *writer)
{
    if (!writer->failure && !writer->file->is_pipe &&
        pwrite(writer->file->fd, &writer->header, sizeof(writer->header), 0) < 0)
        writer->failure = errno;
}

static void put_file_start(struct writer *writer)
{
    const struct evlist *events = &writer->recording->events;
    struct file_header *header = &writer->header;
    buffer *bytes = &writer->ready;
    *header = (struct file_header){.magic = FILE_MAGIC,
                                   .size = sizeof(*header),
                                   .attr_size = ATTR_SIZE_WRITTEN + sizeof(struct file_section)};
    header->attrs.offset = sizeof(*header) + events->events.count * sizeof(u64);
    header->attrs.size = events->events.count * header->attr_size;
    header->data.offset = header->attrs.offset + header->attrs.size;
    buffer_put(bytes, header, sizeof(*header));
    vec_each (event, &events->events)
        buffer_u64(bytes, event->ids.items[0]);
    for (size_t i = 0; i < events->events.count; i++) {
        attr_write(bytes, &events->events.items[i].attr);
        buffer_u64(bytes, sizeof(*header) + i * sizeof(u64));
        buffer_u64(bytes, sizeof(u64));
    }
}

static void put_pipe_start(struct writer *writer)
{
    const struct recording *recording = writer->recording;
    buffer *bytes = &writer->ready;
    buffer_u64(bytes, FILE_MAGIC);
    buffer_u64(bytes, PIPE_HEADER_SIZE);
    vec_each (event, &recording->events.events) {
        size_t start = record_begin(bytes, RECORD_ATTR, 0);
        attr_write(bytes, &event->attr);
        buffer_u64(bytes, event->ids.items[0]);
        record_end(bytes, start);
    }
    for (unsigned feature = FEATURE_HOSTNAME; feature < FEATURE_BITS; feature++) {
        size_t start = record_begin(bytes, RECORD_FEATURE, 0);
        buffer_u64(bytes, feature);
        bool is_present = feature_write(recording, feature, bytes);
        buffer_align(bytes, start, sizeof(u64));
        record_end(bytes, start);
        if (!is_present || bytes->count - start > RECORD_MAX_SIZE)
            bytes->count = start;
    }
    if (recording->tracing_data.count)
        feature_write_tracing_record(bytes, &recording->tracing_data);
}

static void put_event_name(buffer *bytes, const struct event *event)
{
    size_t start = record_begin(bytes, RECORD_EVENT_UPDATE, 0);
    buffer_u64(bytes, EVENT_UPDATE_NAME);
    buffer_u64(bytes, event->ids.items[0]);
    buffer_string(bytes, event->name);
    buffer_align(bytes, start, sizeof(u64));
    record_end(bytes, start);
}

void writer_init(struct writer *writer, const struct output_file *file,
                 const struct recording *recording, u64 lateness)
{
    *writer = (struct writer){.file = file, .recording = recording, .lateness = lateness};
    if (recording->is_compressed) {
        writer->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel,
                               (int)recording->compression_level);
    }
    if (file->is_pipe)
        put_pipe_start(writer);
    else
        put_file_start(writer);
    vec_each (event, &recording->events.events)
        put_event_name(&writer->ready, event);
    chunk_write_start(&writer->ready, recording);
    chunk_write_facts(&writer->ready, recording);
    writer_flush(writer);
}

void writer_deinit(struct writer *writer)
{
    ZSTD_freeCCtx(writer->compressor);
    buffer_deinit(&writer->records);
    buffer_deinit(&writer->intervals);
    buffer_deinit(&writer->cmdlines);
    buffer_deinit(&writer->functions);
    buffer_deinit(&writer->ready);
    idmap_deinit(&writer->locks);
}

/* All compressed records are one stream, flushed so that each round can be read on its own. */
static void compress_records(struct writer *writer)
{
    ZSTD_inBuffer input = {writer->records.items, writer->records.count, 0};
    for (size_t left = 1; left && !writer->failure;) {
        size_t start = record_begin(&writer->ready, RECORD_COMPRESSED, 0);
        vec_reserve(&writer->ready, MAX_PACKED_SIZE);
        ZSTD_outBuffer output = {writer->ready.items + writer->ready.count, MAX_PACKED_SIZE, 0};
        left = ZSTD_compressStream2(writer->compressor, &output, &input, ZSTD_e_flush);
        if (ZSTD_isError(left))
            writer->failure = ENOMEM;
        writer->ready.count += output.pos;
        record_end(&writer->ready, start);
    }
}

/* At the end of a round, a reader lets go of all up to the newest time of the round before. */
static void end_round(struct writer *writer)
{
    if (writer->newest - writer->newest_of_last_round < writer->lateness)
        return;
    writer->newest_of_last_round = writer->newest;
    record_end(&writer->ready, record_begin(&writer->ready, RECORD_FINISHED_ROUND, 0));
}

void writer_flush(struct writer *writer)
{
    if (writer->intervals.count) /* a reader must meet them before their samples */
        chunk_write_intervals(&writer->ready, writer->recording, &writer->intervals);
    if (writer->cmdlines.count)
        chunk_write_cmdlines(&writer->ready, writer->recording, &writer->cmdlines);
    if (writer->functions.count)
        chunk_write_functions(&writer->ready, writer->recording, &writer->functions);
    if (writer->records.count) {
        if (writer->compressor)
            compress_records(writer);
        else
            buffer_put(&writer->ready, writer->records.items, writer->records.count);
        writer->records.count = 0;
        end_round(writer);
    }
    if (!writer->ready.count)
        return;
    write_ready(writer);
    writer->header.data.size = writer->written - writer->header.data.offset;
    rewrite_header(writer);
}

static void name_lock(struct writer *writer, const struct named_lock *lock)
{
    if (!lock || idmap_get(&writer->locks, lock->address))
        return;
    idmap_set(&writer->locks, lock->address, writer);
    chunk_write_lock(&writer->ready, writer->recording, lock);
}

static void add_timed(struct writer *writer, struct record *record)
{
    const struct event *event = &writer->recording->events.events.items[record->event];
    record->id = event->ids.items[0];
    writer->newest = MAX(writer->newest, record->time);
    if (record->type == RECORD_INTERVALS ||
        (record->type == PERF_RECORD_SAMPLE && record->sample.intervals))
        intervals_write(&writer->intervals, record);
    if (record->type == PERF_RECORD_SAMPLE && record->sample.intervals)
        name_lock(writer, record->sample.intervals->cause.lock);
    if (record->type != RECORD_INTERVALS)
        record_encode(&writer->records, &event->attr, record);
}

void writer_add(struct writer *writer, struct record *record)
{
    if (record->type == RECORD_CMDLINE)
        chunk_add_cmdline(&writer->cmdlines, record);
    else
        add_timed(writer, record);
    if (writer->records.count + writer->intervals.count + writer->cmdlines.count >= FLUSH_SIZE)
        writer_flush(writer);
}

void writer_finish(struct writer *writer)
{
    writer_flush(writer);
    if (writer->file->is_pipe)
        return;
    AUTO_BUFFER sections = {0};
    VEC(struct file_section) index = {0};
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        size_t start = sections.count;
        if (!feature_write(writer->recording, feature, &sections))
            continue;
        vec_push(&index, (struct file_section){start, sections.count - start});
        writer->header.features[feature / 64] |= BIT(feature % 64);
    }
    vec_each (section, &index) {
        section->offset += writer->written + index.count * sizeof(*section);
        buffer_put(&writer->ready, section, sizeof(*section));
    }
    vec_deinit(&index);
    buffer_put(&writer->ready, sections.items, sections.count);
    write_ready(writer);
    rewrite_header(writer);
}

struct error *writer_error(const struct writer *writer)
{
    if (!writer->failure)
        return NULL;
    struct error *error =
        error_new("cannot write %s: %s", writer->file->path, strerror(writer->failure));
    if (writer->failure == EPIPE)
        return error_remedy(error, "The program that was reading the recording has ended.");
    return error_remedy(error, "What was written before that can still be read. Make room, choose "
                               "another file with -o, or compress with -z.");
}
