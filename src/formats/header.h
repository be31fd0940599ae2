/* Reads everything in a perf.data file but its samples and side-band records. */
#pragma once

#include "base/cursor.h"
#include "base/diag.h"
#include "formats/chunks.h"
#include "formats/record_stream.h"

struct header_result {
    struct cursor data;
    bool is_cut;                /* the file ends before its header says */
    bool is_unfinished;         /* the recorder never closed it */
    struct chunk_reader chunks; /* the caller's, and empty unless the file has a `rest` */
};

struct error *header_read(const struct input_file *file, const struct diag *diag,
                          struct recording *recording, struct header_result *result) MUST_CHECK;
/* Takes what a record in the `rest` of a file adds. The events are settled by then. */
void header_read_late(struct recording *recording, struct chunk_reader *chunks,
                      struct raw_record record);
/* Whether ferv made it, and has not written what comes last. */
bool header_lacks_end(const struct recording *recording);
