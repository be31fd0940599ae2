/* A record of any type in the words of `perf script` and `perf report -D`. */
#pragma once

#include "event/record.h"

/* "MMAP2"; "UNKNOWN" for a type that has no name. */
const char *record_type_name(u32 type);
/* "PERF_RECORD_COMM: name:1/1". Some take several lines; the last is not ended. Not for a sample.
 */
void record_put_text(buffer *line, const struct evlist *events, const struct record *record);

/* "r-xp" */
void mmap_put_rights(buffer *line, const struct record_mmap *map);
/* "0-3,8" */
void ranges_put(buffer *line, const i32_vec *numbers);
