/*
 * What ferv adds to perf.data. A chunk travels in EVENT_UPDATE records of a private subtype, which
 * perf passes over in files and in pipes. See docs/file-format.md.
 */
#pragma once

#include "base/cursor.h"
#include "formats/calls_io.h"
#include "formats/intervals_io.h"
#include "formats/recording.h"

#define FORMAT_VERSION 2

/* Each appends the records of one chunk. */
void chunk_write_start(buffer *bytes, const struct recording *recording);
void chunk_write_module(buffer *bytes, const struct recording *recording,
                        const struct stored_module *module);
void chunk_write_lock(buffer *bytes, const struct recording *recording,
                      const struct named_lock *lock);
void chunk_write_facts(buffer *bytes, const struct recording *recording);
void chunk_write_books(buffer *bytes, const struct recording *recording);
void chunk_write_counts(buffer *bytes, const struct recording *recording);
void chunk_write_omissions(buffer *bytes, const struct recording *recording,
                           const string_vec *sentences);
/* Takes `lists`, which intervals_write() has filled. */
void chunk_write_intervals(buffer *bytes, const struct recording *recording, buffer *lists);
/* Appends a RECORD_CMDLINE to `entries`, which the second then takes. */
void chunk_add_cmdline(buffer *entries, const struct record *record);
void chunk_write_cmdlines(buffer *bytes, const struct recording *recording, buffer *entries);
/* The same for an interpreted function. */
void chunk_add_function(buffer *entries, const struct interpreted_function *function);
void chunk_write_functions(buffer *bytes, const struct recording *recording, buffer *entries);
void chunk_write_source(buffer *bytes, const struct recording *recording,
                        const struct stored_source *source);
/* Of the recording's call log; see calls_io.h. The last leaves `calls` empty. */
void chunk_write_probes(buffer *bytes, const struct recording *recording);
void chunk_write_callers(buffer *bytes, const struct recording *recording, size_t first);
void chunk_write_calls(buffer *bytes, const struct recording *recording, struct call_packer *calls);

/* Joins the pieces of chunks as they are read. A zeroed one is ready. */
struct chunk_reader {
    buffer pending;
    u64 damaged, too_new;
};

/*
 * `piece` is what follows the subtype and the id in an EVENT_UPDATE record. The first passes over
 * intervals, which are many and seldom wanted, and the second reads only those.
 */
void chunk_read(struct chunk_reader *reader, struct recording *recording, struct cursor piece);
void chunk_read_intervals(struct chunk_reader *reader, struct interval_store *store,
                          struct cursor piece);
void chunk_reader_deinit(struct chunk_reader *reader);
