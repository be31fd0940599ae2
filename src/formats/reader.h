/* Reads any perf.data, file or pipe, and yields the kernel's records in time order. */
#pragma once

#include "base/diag.h"
#include "base/error.h"
#include "event/record.h"
#include "formats/input_file.h"
#include "formats/recording.h"

/* What kept the reader from giving all of the run. Final once reader_next() has returned false. */
struct reader_gaps {
    bool is_cut, is_unfinished;
    bool has_changed; /* under the reader, which then stopped */
    bool is_damaged;
    u64 damage_offset;
    const char *limit; /* the one that ended the reading, or NULL */
    u64 bad_records, unknown_records;
    u64 unplaced_wait_time; /* whose intervals were wanted, and could only be guessed */
};

struct reader;

/* Fills `recording`. It and `file` must outlive the reader. */
struct error *reader_create(const struct input_file *file, const struct diag *diag,
                            struct recording *recording, struct reader **result) MUST_CHECK;
void reader_destroy(struct reader *reader);

/* Before the first record: every sample of waiting that has a label will have its intervals. */
void reader_want_intervals(struct reader *reader);
/* The same, and `sink` gets threads' running as RECORD_INTERVALS, in no order. */
void reader_want_running(struct reader *reader, struct record_sink sink);

/* Before the first record: also gives those that a recorder adds, with only type, misc and bytes.
 */
void reader_want_all(struct reader *reader);
/* Before the first record: gives them as they lie in the file. */
void reader_want_file_order(struct reader *reader);
/* After reader_want_all(): where the latest record lies in its file. */
u64 reader_offset(const struct reader *reader);

/* Whether names may yet come, at the end of a pipe that ferv is writing. */
bool reader_lacks_names(const struct reader *reader);
/* Waits for that end, and adds them to the recording. No record is passed over. */
void reader_wait_for_names(struct reader *reader, const struct diag *diag);

/* A RECORD_CMDLINE follows the other records of its time. The record is valid until the next call.
 */
bool reader_next(struct reader *reader, struct record *record);
const struct reader_gaps *reader_gaps(const struct reader *reader);
/* From 0 to 1. */
double reader_progress(const struct reader *reader);
