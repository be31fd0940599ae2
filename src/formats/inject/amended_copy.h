/*
 * Copies a recording record by record, with more mmap records and build ids. All that ferv does not
 * understand of it is kept. Compressed records come out unpacked.
 */
#pragma once

#include "event/record.h"
#include "formats/input_file.h"
#include "formats/output_file.h"
#include "formats/recording.h"

/*
 * The generation in such an mmap record. In a recording of ferv's they are for other readers, as
 * that has the same names and more.
 */
#define INJECTED_GENERATION UINT64_C(0x74696a76726566) /* "fervjit" */

struct amendments {
    VEC(struct record) maps; /* in time order */
    VEC(struct build_id_entry) build_ids;
};

/* A pipe gets a pipe's format, and so does the copy of one. */
struct error *amended_copy_write(const struct input_file *input, const struct diag *diag,
                                 const struct amendments *amendments,
                                 const struct output_file *output) MUST_CHECK;
