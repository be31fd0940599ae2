#include "formats/record_stream.h"

#include <zstd.h>

#include "base/limits.h"
#include "event/record.h"
#include "formats/inputs/pipe_input.h"
#include "formats/layout.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define UNPACK_STEP (256 * KIB)
#define RELEASE_STEP (8 * MIB)
#define LONGEST_ROUND (256 * MIB)
#define PREFETCH_DISTANCE (4 * KIB)
#define LARGEST_PREFETCHED 512

static enum stream_end take_record(struct cursor *cursor, struct raw_record *record)
{
    struct cursor ahead = *cursor;
    record->bytes = ahead.at;
    record->is_made_up = false;
    record->type = cursor_u32(&ahead);
    cursor_u16(&ahead);
    u16 size = cursor_u16(&ahead);
    if (!ahead.failed && (size < HEADER_SIZE || !record->type || record->type > UINT16_MAX))
        return STREAM_DAMAGED;
    struct cursor body = record->body = cursor_slice(&ahead, size - HEADER_SIZE);
    u64 payload_size = record->type == RECORD_AUXTRACE       ? cursor_u64(&body)
                       : record->type == RECORD_TRACING_DATA ? cursor_u32(&body)
                                                             : 0;
    record->payload = cursor_slice(&ahead, payload_size);
    if (ahead.failed)
        return STREAM_CUT;
    *cursor = ahead;
    return STREAM_WHOLE;
}

static bool unpack_more(struct record_stream *stream)
{
    if (!cursor_left(&stream->packed) && !stream->may_hold_more)
        return false;
    buffer_consume(&stream->unpacked, stream->unpacked_done);
    stream->unpacked_done = 0;
    vec_reserve(&stream->unpacked, UNPACK_STEP);
    ZSTD_inBuffer input = {stream->packed.at, cursor_left(&stream->packed), 0};
    ZSTD_outBuffer output = {stream->unpacked.items + stream->unpacked.count, UNPACK_STEP, 0};
    if (ZSTD_isError(ZSTD_decompressStream(stream->decompressor, &output, &input))) {
        stream->end = STREAM_DAMAGED;
        return false;
    }
    cursor_bytes(&stream->packed, input.pos);
    stream->unpacked.count += output.pos;
    stream->may_hold_more = output.pos == output.size;
    stream->packed_total += input.pos;
    stream->unpacked_total += output.pos;
    if (stream->unpacked_total > RECORDS_ALLOWANCE + RECORDS_RATIO * stream->packed_total)
        stream->end = STREAM_PAST_LIMIT;
    return stream->end == STREAM_WHOLE;
}

/* A record may straddle two compressed ones, so a part of one waits here for the rest. */
static bool next_unpacked(struct record_stream *stream, struct raw_record *record)
{
    do {
        struct cursor cursor = cursor_from(
            cursor_over(stream->unpacked.items, stream->unpacked.count, stream->data.swap),
            stream->unpacked_done);
        enum stream_end end = take_record(&cursor, record);
        stream->unpacked_done += cursor_offset(&cursor);
        record->is_transient = true;
        record->offset = stream->offset;
        if (end != STREAM_CUT) {
            stream->end = end;
            return end == STREAM_WHOLE;
        }
    } while (unpack_more(stream));
    return false;
}

static void start_unpacking(struct record_stream *stream, struct raw_record *record)
{
    if (!stream->decompressor)
        stream->decompressor = ZSTD_createDCtx();
    stream->packed = record->type == RECORD_COMPRESSED2
                         ? cursor_slice(&record->body, cursor_u64(&record->body))
                         : record->body;
}

/* Stays a step behind, as the latest records are still waiting to be put in order. */
static void release_behind(struct record_stream *stream)
{
    if (!stream->released)
        stream->released = stream->data.start;
    if ((u64)(stream->data.at - stream->released) < 2 * RELEASE_STEP)
        return;
    /* A long round has been read again since it was first let go. */
    input_file_release(stream->file,
                       stream->released -
                           MIN((u64)(stream->released - stream->data.start), LONGEST_ROUND),
                       stream->data.at - RELEASE_STEP);
    stream->released = stream->data.at - RELEASE_STEP;
}

u64 record_stream_position(const struct record_stream *stream)
{
    return stream->is_in_rest ? stream->rest->offset + cursor_offset(&stream->data)
                              : (u64)((uintptr_t)stream->data.at - (uintptr_t)stream->file->bytes);
}

static bool take_next(struct record_stream *stream, struct raw_record *record)
{
    if (!stream->is_in_rest)
        release_behind(stream);
    enum stream_end end;
    stream->offset = record_stream_position(stream);
    while ((end = take_record(&stream->data, record)) == STREAM_CUT && stream->rest &&
           pipe_input_extend(stream->rest, &stream->data))
        stream->is_in_rest = true;
    record->offset = stream->offset;
    record->is_transient = stream->is_in_rest;
    stream->end = end == STREAM_CUT && !cursor_left(&stream->data) ? STREAM_WHOLE : end;
    return end == STREAM_WHOLE;
}

bool record_stream_next(struct record_stream *stream, struct raw_record *record)
{
    while (stream->end == STREAM_WHOLE) {
        if (stream->decompressor && next_unpacked(stream, record))
            return true;
        if (stream->end != STREAM_WHOLE || !take_next(stream, record))
            break;
        /* Each header leads to the next, and the CPU's own prefetching stops at a page's end. */
        size_t size = (size_t)(stream->data.at - record->bytes);
        if (size <= LARGEST_PREFETCHED && cursor_left(&stream->data) > PREFETCH_DISTANCE)
            prefetch_bytes(record->bytes + PREFETCH_DISTANCE, size);
        if (!stream->unpacks ||
            (record->type != RECORD_COMPRESSED && record->type != RECORD_COMPRESSED2))
            return true;
        start_unpacking(stream, record);
        if (stream->shows_packed)
            return true;
    }
    if (stream->end == STREAM_WHOLE && stream->unpacked_done < stream->unpacked.count)
        stream->end = STREAM_CUT;
    return false;
}

void record_stream_release(const struct record_stream *stream)
{
    if (!stream->is_in_rest)
        input_file_release(stream->file, stream->data.start, stream->data.at);
}

void record_stream_init(struct record_stream *stream, const struct input_file *file,
                        struct cursor data, bool unpacks)
{
    *stream = (struct record_stream){.file = file, .data = data, .unpacks = unpacks};
}

void record_stream_deinit(struct record_stream *stream)
{
    ZSTD_freeDCtx(stream->decompressor);
    buffer_deinit(&stream->unpacked);
}
