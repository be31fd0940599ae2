/* Each record's bytes and fields, in the layout of `perf report -D`. */
#pragma once

#include "base/out.h"
#include "formats/recording.h"
#include "machine/machine.h"

struct record_dump {
    struct out *out;
    const struct recording *recording;
    struct machine *machine;
    const char *file_name;
};

/* `offset` is the record's in its file. */
void record_dump_print(const struct record_dump *dump, const struct record *record, u64 offset);
