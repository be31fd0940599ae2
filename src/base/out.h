/*
 * Buffered text output. Append to `out->text` with the buffer functions, and end each line with
 * out_newline(), which writes when enough has gathered. A failed write is remembered.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define OUT_IN_MEMORY (-1)

struct out {
    int fd; /* or OUT_IN_MEMORY, to leave it all in `text` */

    buffer text;
    int failure; /* errno of the first write that failed */
};

void out_newline(struct out *out);
/* A whole line. Names from other programs go through printable_put() instead. */
void out_line(struct out *out, const char *format, ...) PRINTF_LIKE(2, 3);
void out_flush(struct out *out);
/* Flushes and frees. A reader that has gone away is not an error. */
struct error *out_finish(struct out *out) MUST_CHECK;
