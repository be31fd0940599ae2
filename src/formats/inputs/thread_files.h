/*
 * `perf record --threads` writes what each ring held to a file of its own, with no rounds. This
 * merges those by time, which puts the records nearly in order, and adds rounds.
 */
#pragma once

#include "event/evlist.h"
#include "formats/record_stream.h"

struct thread_file {
    struct record_stream stream;
    struct raw_record next;
    u64 time; /* of `next` */
};

/* A zeroed one has no records. */
struct thread_files {
    const struct evlist *events;
    VEC(struct thread_file) all;
    u32_vec heap; /* those that have a next record, the earliest first */
    bool has_started, has_given_first;
    u64 records_of_round, bytes_of_round;
    struct perf_event_header round; /* in the recording's byte order */
};

/* Of the parts of `file`. It and the events must outlive them. */
void thread_files_init(struct thread_files *files, const struct input_file *file,
                       const struct evlist *events);
void thread_files_deinit(struct thread_files *files);

/* All of `first`, the stream of the file itself, and then theirs. */
bool thread_files_next(struct thread_files *files, struct record_stream *first,
                       struct raw_record *record);
