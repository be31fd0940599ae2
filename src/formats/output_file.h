/*
 * Where a recording goes. A file is made under a temporary name, so that a recording that never
 * starts leaves the earlier ones untouched. It is locked while it is open, so that another ferv
 * in the same folder may move it aside but never deletes it.
 */
#pragma once

#include "base/diag.h"
#include "base/error.h"

struct output_file {
    int fd;
    bool holds_folder; /* set it before the commit if this process has locked the folder */
    bool is_pipe;      /* it cannot seek */
    char *path;
    char *temporary; /* NULL once committed, or for a device or pipe */
};

/* "-" is standard output. */
struct error *output_file_open(struct output_file *file, const char *path) MUST_CHECK;
/* Gives the file its name, and moves any earlier recording to NAME.old. */
struct error *output_file_commit(struct output_file *file) MUST_CHECK;
/* Removes the file unless it was committed. */
void output_file_close(struct output_file *file);

/* A finished recording, held open: by now its name may be another's. */
struct kept_file {
    int fd;
    char *name; /* what it is called now, or was called last */
    char *path; /* opens this very file */
};

/* Warns if it has lost its name. Returns NULL for a device or a pipe. */
struct kept_file *output_file_keep(const struct output_file *file, const struct diag *diag);
void kept_file_destroy(struct kept_file *kept);
