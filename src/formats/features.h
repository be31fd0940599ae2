/* The optional sections of perf.data that describe the machine and the run. */
#pragma once

#include "base/cursor.h"
#include "formats/recording.h"

/* Ignores a feature that ferv has no use for. Returns false if the section is damaged. */
bool feature_read(struct recording *recording, u64 feature, struct cursor section);
void feature_write_string(buffer *bytes, const char *text);
/* Returns false, having written nothing, if the recording has nothing to say in it. */
bool feature_write(const struct recording *recording, unsigned feature, buffer *bytes);

/* One entry of the build-id table, which a pipe carries as a record. */
void feature_read_build_id(struct recording *recording, struct cursor *cursor);
/* `type` is 0 in a file's table. */
void feature_write_build_id(buffer *bytes, u32 type, const struct build_id_entry *entry);
/* For a pipe. Tracepoint formats follow their record, uncounted by its size. */
void feature_write_tracing_record(buffer *bytes, const buffer *data);

/* One moment, by the samples' clock and in nanoseconds since 1970. */
struct clock_reference {
    u32 clock;
    u64 date, time;
};

/* Of a recording that has been read. Returns false if it has none. */
bool feature_read_clock(const struct recording *recording, struct clock_reference *reference);
