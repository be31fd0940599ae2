#include "formats/inputs/thread_files.h"

#include "event/record.h"
#include "formats/layout.h"

#define RECORDS_OF_ROUND 65536
#define BYTES_OF_ROUND (32 * MIB)

void thread_files_init(struct thread_files *files, const struct input_file *file,
                       const struct evlist *events)
{
    *files = (struct thread_files){.events = events};
    u32 type = RECORD_FINISHED_ROUND;
    u16 size = sizeof(files->round);
    files->round =
        (struct perf_event_header){load_u32(&type, events->swap), 0, load_u16(&size, events->swap)};
    vec_extend_to(&files->all, file->part_count);
    for (size_t i = 0; i < file->part_count; i++) {
        const struct input_file *part = &file->parts[i];
        record_stream_init(&files->all.items[i].stream, part,
                           cursor_over(part->bytes, part->size, events->swap), true);
    }
}

void thread_files_deinit(struct thread_files *files)
{
    vec_each (file, &files->all)
        record_stream_deinit(&file->stream);
    vec_deinit(&files->all);
    vec_deinit(&files->heap);
}

static bool advance(const struct thread_files *files, struct thread_file *file)
{
    if (!record_stream_next(&file->stream, &file->next))
        return false;
    u64 time = file->next.type <= RECORD_LAST_KERNEL_TYPE
                   ? record_time(files->events, file->next.bytes)
                   : 0;
    file->time = time == UINT64_MAX ? 0 : time;
    return true;
}

static struct thread_file *file_at(const struct thread_files *files, size_t place)
{
    return &files->all.items[files->heap.items[place]];
}

static void sink(struct thread_files *files, size_t place)
{
    for (size_t child; (child = 2 * place + 1) < files->heap.count; place = child) {
        child += child + 1 < files->heap.count &&
                 file_at(files, child + 1)->time < file_at(files, child)->time;
        if (file_at(files, place)->time <= file_at(files, child)->time)
            return;
        u32 later = files->heap.items[place];
        files->heap.items[place] = files->heap.items[child];
        files->heap.items[child] = later;
    }
}

static void start(struct thread_files *files)
{
    files->has_started = true;
    for (u32 i = 0; i < files->all.count; i++)
        if (advance(files, &files->all.items[i]))
            vec_push(&files->heap, i);
    for (size_t place = files->heap.count; place--;)
        sink(files, place);
}

bool thread_files_next(struct thread_files *files, struct record_stream *first,
                       struct raw_record *record)
{
    if (!files->has_started && record_stream_next(first, record))
        return true;
    if (!files->has_started)
        start(files);
    if (files->records_of_round >= RECORDS_OF_ROUND || files->bytes_of_round >= BYTES_OF_ROUND) {
        files->records_of_round = files->bytes_of_round = 0;
        *record = (struct raw_record){.type = RECORD_FINISHED_ROUND,
                                      .bytes = (const u8 *)&files->round,
                                      .body = cursor_over(NULL, 0, false),
                                      .payload = cursor_over(NULL, 0, false),
                                      .is_made_up = true};
        return true;
    }
    /* Only now, as the record that was given last had to stay valid. */
    if (files->has_given_first && !advance(files, file_at(files, 0)))
        files->heap.items[0] = files->heap.items[--files->heap.count];
    sink(files, 0);
    if (!(files->has_given_first = files->heap.count))
        return false;
    *record = file_at(files, 0)->next;
    files->records_of_round++;
    files->bytes_of_round += cursor_left(&record->body);
    return true;
}
