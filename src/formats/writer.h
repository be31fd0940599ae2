/*
 * Writes perf.data. After each writer_flush() the file is one that perf can read. The first
 * failure is kept, and what follows it is dropped.
 */
#pragma once

#include "base/error.h"
#include "event/record.h"
#include "formats/layout.h"
#include "formats/output_file.h"
#include "formats/recording.h"

struct writer {
    const struct output_file *file;
    const struct recording *recording;
    struct file_header header;
    buffer records;   /* the kernel's, not yet compressed */
    buffer intervals; /* of those, for their chunk */
    buffer cmdlines;  /* the same */
    buffer functions; /* the same; see chunk_add_function() */
    buffer ready;     /* ferv's chunks may be appended here at any time */
    struct ZSTD_CCtx_s *compressor;
    struct idmap locks; /* those whose names have been written, by address */
    u64 lateness, newest, newest_of_last_round;
    u64 written;
    int failure; /* an errno */
};

/*
 * Both must outlive the writer. Every event has one id. Records will come in time order, but for
 * some that are up to `lateness` older than the newest so far.
 */
void writer_init(struct writer *writer, const struct output_file *file,
                 const struct recording *recording, u64 lateness);
void writer_deinit(struct writer *writer);

/* It takes RECORD_INTERVALS and RECORD_CMDLINE too. The record's `id` is replaced by its event's.
 */
void writer_add(struct writer *writer, struct record *record);
void writer_flush(struct writer *writer);
/* Adds the feature sections. */
void writer_finish(struct writer *writer);
/* NULL if all has been written. */
struct error *writer_error(const struct writer *writer) MUST_CHECK;
