/* The finished files of a recording, named as perf names them: perf.data.2027010103523893. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* A zeroed one is empty. */
struct file_series {
    string_vec names; /* the oldest first; only as many as are to be kept */
    u64 last_date;
};

/*
 * Renames the file at `path` to `stem` and the time. With `most` not 0, removes the series' older
 * files beyond so many. The new name is then the last of `names`.
 */
struct error *file_series_add(struct file_series *series, const char *path, const char *stem,
                              u64 most) MUST_CHECK;
void file_series_deinit(struct file_series *series);
