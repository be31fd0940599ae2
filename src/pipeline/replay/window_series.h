/* An agent's folder, read as one recording. */
#pragma once

#include "base/diag.h"
#include "formats/reader.h"

/* A zeroed one is over. */
struct window_series {
    string_vec paths; /* the oldest first */
    size_t next;
    bool force;
    struct input_file file;
    struct recording recording; /* of the window that is being read */
};

/*
 * Chooses the windows that end in the last `since` nanoseconds, or all with 0, and puts what they
 * say of themselves and all their names into `whole`.
 */
struct error *window_series_open(struct window_series *series, const char *folder, u64 since,
                                 const struct diag *diag, struct recording *whole) MUST_CHECK;
/* Replaces `*reader`, which may be NULL, with that of the next window. Returns false after the
 * last, or one that has changed under its reader. */
bool window_series_advance(struct window_series *series, const struct diag *diag,
                           struct reader **reader);
/* After its last reader. */
void window_series_close(struct window_series *series);
