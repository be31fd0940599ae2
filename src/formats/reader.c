/*
 * A recorder empties one CPU's ring after another, so records are out of order, and ends each pass
 * with FINISHED_ROUND. No record is older than the newest of two rounds before it. At the end of a
 * round, then, all up to the newest time of the round before can go. Old files have no rounds and
 * are sorted whole.
 */
#include "formats/reader.h"

#include <errno.h>

#include "base/limits.h"
#include "event/trace_formats.h"
#include "event/waiting.h"
#include "formats/chunks.h"
#include "formats/deferred.h"
#include "formats/format_1.h"
#include "formats/header.h"
#include "formats/inputs/pipe_input.h"
#include "formats/inputs/thread_files.h"
#include "formats/layout.h"
#include "formats/record_stream.h"

struct queued {
    u64 time, sequence;
    const u8 *bytes;
};

struct reader {
    struct recording *recording;
    struct record_stream stream;
    struct thread_files threads; /* they follow the stream */
    bool awaits_header;          /* the input is a pipe that has not been read to its end */
    struct chunk_reader late_chunks;
    struct reader_gaps gaps;
    struct deferred_joiner deferred;

    VEC(struct queued) queue;
    size_t next, ready; /* the queue's first `ready` entries may go */
    bool is_sorted, at_end;
    u64 sequence, newest, newest_of_last_round;
    struct arena copies[2]; /* of unpacked records, by round */
    unsigned round;
    size_t next_cmdline;

    bool wants_all, wants_file_order;
    u64_vec offsets; /* for the first: of the records from number `first_offset` on */
    u64 first_offset, offset;

    bool wants_intervals;
    struct chunk_reader chunks;
    struct interval_store intervals;
    struct wait_guesser guesser;
};

static int compare_cmdlines(const void *left, const void *right)
{
    const struct stored_cmdline *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

struct error *reader_create(const struct input_file *file, const struct diag *diag,
                            struct recording *recording, struct reader **result)
{
    struct header_result header;
    struct error *error = header_read(file, diag, recording, &header);
    if (error) {
        chunk_reader_deinit(&header.chunks);
        return error;
    }
    trace_formats_name_events(&recording->tracing_data, &recording->events);
    vec_sort(&recording->cmdlines, compare_cmdlines);
    struct reader reader = {
        .recording = recording,
        .gaps = {.is_cut = header.is_cut, .is_unfinished = header.is_unfinished},
        .is_sorted = true,
        .awaits_header = file->rest,
        .late_chunks = header.chunks,
    };
    record_stream_init(&reader.stream, file, header.data, true);
    reader.stream.rest = file->rest;
    thread_files_init(&reader.threads, file, &recording->events);
    *result = xclone(&reader, sizeof(reader));
    return NULL;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    record_stream_deinit(&reader->stream);
    thread_files_deinit(&reader->threads);
    chunk_reader_deinit(&reader->late_chunks);
    vec_deinit(&reader->offsets);
    deferred_deinit(&reader->deferred);
    vec_deinit(&reader->queue);
    array_each (arena, reader->copies)
        arena_deinit(arena);
    chunk_reader_deinit(&reader->chunks);
    interval_store_deinit(&reader->intervals);
    free(reader);
}

void reader_want_intervals(struct reader *reader)
{
    reader->wants_intervals = true;
}

void reader_want_running(struct reader *reader, struct record_sink sink)
{
    reader->wants_intervals = true;
    reader->intervals.running = sink;
}

void reader_want_all(struct reader *reader)
{
    reader->wants_all = reader->stream.shows_packed = true;
    vec_each (file, &reader->threads.all)
        file->stream.shows_packed = true;
}

void reader_want_file_order(struct reader *reader)
{
    reader->wants_file_order = true;
}

u64 reader_offset(const struct reader *reader)
{
    return reader->offset;
}

bool reader_lacks_names(const struct reader *reader)
{
    return reader->awaits_header && reader->recording->format_version;
}

void reader_wait_for_names(struct reader *reader, const struct diag *diag)
{
    const struct input_file *file = reader->stream.file;
    struct record_stream ahead;
    reader->awaits_header = false;
    record_stream_init(&ahead, file, cursor_over(NULL, 0, false), false);
    ahead.is_in_rest = true;
    if (!(ahead.rest = pipe_input_look_ahead(file->rest, reader->stream.data))) {
        diag_warn(diag, "cannot keep a copy of %s: %s. Set TMPDIR to a folder with more room.",
                  file->name, strerror(errno));
        return;
    }
    /* What the file itself holds has been scanned. */
    u64 position = record_stream_position(&reader->stream);
    for (struct raw_record record; record_stream_next(&ahead, &record);)
        if (position + record_stream_position(&ahead) > file->size)
            header_read_late(reader->recording, &reader->late_chunks, record);
    pipe_input_destroy(ahead.rest);
    record_stream_deinit(&ahead);
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->sequence, b->sequence);
}

static void enqueue(struct reader *reader, const struct raw_record *record)
{
    const struct evlist *events = &reader->recording->events;
    struct queued entry = {0, reader->sequence++, record->bytes};
    if (record->type <= RECORD_LAST_KERNEL_TYPE && !reader->wants_file_order)
        entry.time = record_time(events, record->bytes);
    if (reader->wants_all)
        vec_push(&reader->offsets, record->offset);
    if (record->is_transient)
        entry.bytes = arena_copy(&reader->copies[reader->round % 2], record->bytes,
                                 record_size(record->bytes, events->swap));
    if (entry.time == UINT64_MAX)
        entry.time = 0;
    /* Where only samples have times, the others must keep their places among them. */
    if (!events->events.items[0].attr.sample_id_all)
        entry.time = 0;
    reader->is_sorted &= !reader->queue.count || vec_last(&reader->queue)->time <= entry.time;
    reader->newest = MAX(reader->newest, entry.time);
    vec_push(&reader->queue, entry);
}

static void note_end_of(struct reader *reader, const struct record_stream *stream)
{
    reader->gaps.is_cut |= stream->end == STREAM_CUT && !reader->gaps.is_unfinished;
    if (stream->end == STREAM_PAST_LIMIT)
        reader->gaps.limit =
            "its records unpack to more than " LIMIT_TEXT(RECORDS_RATIO) " times their size";
    if (!reader->gaps.is_damaged)
        reader->gaps.damage_offset = record_stream_position(stream);
    reader->gaps.is_damaged |= stream->end == STREAM_DAMAGED;
}

static void note_end(struct reader *reader)
{
    reader->at_end = true;
    reader->awaits_header = false;
    reader->gaps.is_unfinished |= reader->stream.rest && header_lacks_end(reader->recording);
    note_end_of(reader, &reader->stream);
    vec_each (file, &reader->threads.all)
        note_end_of(reader, &file->stream);
}

static void read_event_update(struct reader *reader, struct cursor body)
{
    u64 subtype = cursor_u64(&body);
    cursor_u64(&body);
    if (subtype == EVENT_UPDATE_FERV && reader->wants_intervals)
        chunk_read_intervals(&reader->chunks, &reader->intervals, body);
}

/* What was queued is dropped, as it may point at anything now. */
static bool stop_if_changed(struct reader *reader)
{
    if (!input_file_changed(reader->stream.file))
        return false;
    reader->gaps = (struct reader_gaps){.has_changed = true};
    reader->at_end = true;
    reader->next = reader->ready = 0;
    return true;
}

static void read_round(struct reader *reader)
{
    u64 first = reader->sequence, unpacked = reader->stream.unpacked_total;
    for (struct raw_record record; thread_files_next(&reader->threads, &reader->stream, &record);) {
        if (record.type > RECORD_LAST_KERNEL_TYPE) {
            if (reader->wants_all && !record.is_made_up)
                enqueue(reader, &record);
            if (reader->awaits_header && reader->stream.is_in_rest)
                header_read_late(reader->recording, &reader->late_chunks, record);
        }
        if (record.type == RECORD_FINISHED_ROUND)
            return;
        if (record.type <= RECORD_LAST_KERNEL_TYPE)
            enqueue(reader, &record);
        else if (record.type == RECORD_EVENT_UPDATE)
            read_event_update(reader, record.body);
        else if (record.type == RECORD_AUXTRACE)
            reader->recording->has_hardware_trace = true;
        else if (record.type < RECORD_ATTR || record.type > RECORD_LAST_KNOWN)
            reader->gaps.unknown_records++;
        if (reader->sequence - first >= MOST_RECORDS_OF_ROUND ||
            reader->stream.unpacked_total - unpacked >= MOST_UNPACKED_OF_ROUND)
            return;
    }
    note_end(reader);
}

static void forget_offsets(struct reader *reader)
{
    u64 first = reader->sequence;
    vec_each (entry, &reader->queue)
        first = MIN(first, entry->sequence);
    vec_remove(&reader->offsets, 0, first - reader->first_offset);
    reader->first_offset = first;
}

static void refill(struct reader *reader)
{
    vec_remove(&reader->queue, 0, reader->ready);
    if (reader->offsets.count)
        forget_offsets(reader);
    arena_deinit(&reader->copies[++reader->round % 2]);
    read_round(reader);
    if (!reader->is_sorted)
        vec_sort(&reader->queue, compare_queued);
    reader->is_sorted = true;
    reader->next = 0;
    reader->ready = vec_count_up_to(&reader->queue, time,
                                    reader->at_end ? UINT64_MAX : reader->newest_of_last_round);
    reader->newest_of_last_round = reader->newest;
    if (reader->ready || reader->at_end)
        stop_if_changed(reader);
}

static void add_thread_time(struct reader *reader, struct record *record)
{
    struct record_ksymbol *symbol = &record->ksymbol;
    struct sample *sample = &record->sample;
    if (record->type == PERF_RECORD_KSYMBOL && address_is_wait_label(symbol->address) &&
        !symbol->wait_code)
        symbol->wait_code = format_1_wait_code(symbol->name);
    if (!reader->wants_intervals || record->type != PERF_RECORD_SAMPLE ||
        !address_is_wait_label(sample->ip) ||
        !event_is_waiting(&reader->recording->events.events.items[record->event]) ||
        (sample->intervals = interval_store_take(&reader->intervals, record)))
        return;
    sample->intervals = wait_guesser_place(&reader->guesser, record);
    reader->gaps.unplaced_wait_time = reader->guesser.unsure_time;
}

static bool deliver(struct reader *reader, struct queued entry, struct record *record)
{
    const struct evlist *events = &reader->recording->events;
    const u8 *bytes = entry.bytes;
    if (reader->wants_all)
        reader->offset = reader->offsets.items[entry.sequence - reader->first_offset];
    bool is_whole = record_decode(events, bytes, record);
    bool is_suspect = !is_whole || !record->type || (entry.time && record->time != entry.time);
    if (is_suspect && stop_if_changed(reader))
        return false;
    if (!is_whole) {
        reader->gaps.bad_records++;
        return false;
    }
    add_thread_time(reader, record);
    if (record->type == RECORD_CALLCHAIN_DEFERRED) {
        deferred_supply(&reader->deferred, &record->deferred);
        return reader->wants_all;
    }
    return record->type != PERF_RECORD_SAMPLE ||
           !deferred_hold(&reader->deferred, record, bytes, events->swap);
}

static bool deliver_cmdline(struct reader *reader, u64 before, struct record *record)
{
    if (reader->next_cmdline == reader->recording->cmdlines.count)
        return false;
    const struct stored_cmdline *entry = &reader->recording->cmdlines.items[reader->next_cmdline];
    if (entry->time >= before)
        return false;
    reader->next_cmdline++;
    *record = (struct record){.type = RECORD_CMDLINE,
                              .time = entry->time,
                              .pid = entry->pid,
                              .tid = entry->pid,
                              .cpu = -1,
                              .cmdline = entry->text};
    return true;
}

bool reader_next(struct reader *reader, struct record *record)
{
    for (;;) {
        if (deferred_next(&reader->deferred, &reader->recording->events, record))
            return true;
        if (reader->next < reader->ready) {
            if (deliver_cmdline(reader, reader->queue.items[reader->next].time, record) ||
                deliver(reader, reader->queue.items[reader->next++], record))
                return true;
        } else if (!reader->at_end) {
            refill(reader);
        } else if (!deferred_give_up(&reader->deferred)) {
            record_stream_release(&reader->stream);
            return false;
        }
    }
}

const struct reader_gaps *reader_gaps(const struct reader *reader)
{
    return &reader->gaps;
}

double reader_progress(const struct reader *reader)
{
    u64 done = cursor_offset(&reader->stream.data), left = cursor_left(&reader->stream.data);
    vec_each (file, &reader->threads.all) {
        done += cursor_offset(&file->stream.data);
        left += cursor_left(&file->stream.data);
    }
    return percent_of(done, done + left) / 100;
}
