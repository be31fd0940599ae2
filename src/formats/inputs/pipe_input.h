/* A recording that is still arriving: the bytes that have come, and are not yet used. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

struct pipe_input {
    int fd;
    buffer bytes;
    u64 offset;   /* of `bytes` in the whole input */
    bool is_file; /* it has ended, and `fd` is a copy that is read at `position` */
    u64 position;
    /* Is called before a read that would block. May be set. */
    void (*before_wait)(void *context);
    void *context;
};

/* Takes `fd`, from which `offset` bytes have been read. */
struct pipe_input *pipe_input_create(int fd, u64 offset);
void pipe_input_destroy(struct pipe_input *input);

/*
 * `unused` is the last part of what has been read. Waits for more, and makes it a cursor over both.
 * All earlier bytes are gone then. Returns false, and changes nothing, at the end.
 */
bool pipe_input_extend(struct pipe_input *input, struct cursor *unused);

/*
 * Waits for the end, and keeps the rest in a temporary file, from which it is read from then on.
 * Returns a second input over `unused` and that rest; or NULL, with errno.
 */
struct pipe_input *pipe_input_look_ahead(struct pipe_input *input, struct cursor unused);

/* Follows the start of a pipe as it is copied to a file. A zeroed one is ready. */
struct pipe_start {
    u64 first_byte_time, next_record;
};

/*
 * Whether to stop copying, and read the rest as it comes: all events are described, and the writer
 * is in no hurry to end. Else `source` can be read.
 */
bool pipe_start_is_enough(struct pipe_start *start, int source, int copy, u64 copied);
