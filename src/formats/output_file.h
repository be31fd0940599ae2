/*
 * Where a recording goes. A file is made under a temporary name, so that a recording that never
 * starts leaves the earlier ones untouched.
 */
#pragma once

#include "base/error.h"

struct output_file {
    int fd;
    bool is_pipe; /* it cannot seek */
    char *path;
    char *temporary; /* NULL once committed, or for a device or pipe */
};

/* "-" is standard output. */
struct error *output_file_open(struct output_file *file, const char *path) MUST_CHECK;
/* Gives the file its name, and moves any earlier recording to NAME.old. */
struct error *output_file_commit(struct output_file *file) MUST_CHECK;
/* Removes the file unless it was committed. */
void output_file_close(struct output_file *file);
