/* Reads everything in a perf.data file but its samples and side-band records. */
#pragma once

#include "base/cursor.h"
#include "base/diag.h"
#include "formats/input_file.h"
#include "formats/recording.h"

struct header_result {
    struct cursor data;
    bool is_cut;        /* the file ends before its header says */
    bool is_unfinished; /* the recorder never closed it */
};

struct error *header_read(const struct input_file *file, const struct diag *diag,
                          struct recording *recording, struct header_result *result) MUST_CHECK;
