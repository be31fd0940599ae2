/* A recording that is being written: its description, its records, and at the end their names. */
#pragma once

#include "pipeline/live/observer.h"
#include "pipeline/live/request.h"
#include "pipeline/record/cmdline_watch.h"
#include "pipeline/record/flight_buffer.h"
#include "pipeline/record/name_store.h"

/* It must stay where it is. */
struct recording_file {
    struct recording recording;
    struct output_file file;
    struct writer writer;
    struct name_store names;
    struct cmdline_watch cmdlines;
    bool keeps_cmdlines;
    struct bookkeeper *bookkeeper;
    struct flight_buffer flight; /* unless its size is 0, records wait there until the end */
    struct clock_shift *shift;   /* may be set before the start */
    u64 samples;                 /* that have been written */
    u64 first_time, last_time;   /* of those, as they were written */
    bool notes_sample_times;
};

/* Close it also after a failure. It gets its name from output_file_commit(). */
struct error *recording_file_open(struct recording_file *file, const struct record_request *request,
                                  const char *path) MUST_CHECK;
/* Once the source is open. */
void recording_file_start(struct recording_file *file, const struct record_request *request,
                          struct observer *observer);
/* It is a record sink's function. */
void recording_file_add(void *context, struct record *record);
/* How large it would be now, without the names. */
u64 recording_file_size(const struct recording_file *file);
/* Writes the facts, as they now are, and the names. */
void recording_file_finish(struct recording_file *file, const struct diag *diag);
void recording_file_close(struct recording_file *file);

/* This machine, this ferv and the date, as every recording has them. */
void recording_describe_host(struct recording *recording);
