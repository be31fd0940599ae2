/* A recording in the schema of `perf data convert --to-json`. */
#pragma once

#include "formats/recording.h"
#include "profile/symbolizer.h"
#include "view/json.h"

struct sample_json_setup {
    struct out *out;
    const struct recording *recording;
    struct locations *locations;
    struct symbolizer *symbolizer;
};

struct sample_json {
    struct sample_json_setup setup;
    struct json json;
    stack_frames frames;
};

/* Writes all that comes before the samples. `date` is in nanoseconds since 1970. */
void sample_json_begin(struct sample_json *writer, struct sample_json_setup setup, u64 date);
void sample_json_add(struct sample_json *writer, const struct thread *thread,
                     const struct record *record);
/* Also frees. */
void sample_json_end(struct sample_json *writer);
