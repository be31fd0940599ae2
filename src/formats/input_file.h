/* A recording's bytes, mapped. What comes through a pipe is first copied to a temporary file. */
#pragma once

#include "base/error.h"

struct input_file {
    const char *name; /* for messages */
    const u8 *bytes;
    u64 size;
    u64 mtime; /* 0 if it came through a pipe */
};

/* "-" is standard input. Another user's file is refused without `force`, as perf refuses it. */
struct error *input_file_open(struct input_file *file, const char *path, bool force) MUST_CHECK;
/* Lets go of the memory that a range took when it was read. It can still be read again. */
void input_file_release(const struct input_file *file, const u8 *from, const u8 *to);
void input_file_close(struct input_file *file);
