/* `stat record`: writes the readings of a run as perf does. */
#pragma once

#include "formats/stat/count_file.h"
#include "pipeline/live/counting.h"

/* A zeroed one can be closed. It must stay where it is. */
struct count_recorder {
    const struct evlist *events;
    struct count_file_setup setup;
    struct output_file file;
    struct recording recording;
    struct writer writer;
    struct error *failure;
};

/* The events have been through count_prepare(). They and `command_line` must outlive it. */
struct error *count_recorder_open(struct count_recorder *recorder, const struct evlist *events,
                                  const struct count_file_setup *setup, char *const *command_line,
                                  const char *path) MUST_CHECK;
/* The first gives the file its name. A failure is kept for the end. */
void count_recorder_add(struct count_recorder *recorder, const struct count_reading *reading);
/* With no readings, no file is left. */
struct error *count_recorder_close(struct count_recorder *recorder) MUST_CHECK;
