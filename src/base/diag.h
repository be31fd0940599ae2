/* The diagnostics sink: how any layer tells the user something without printing. */
#pragma once

#include "base/util.h"

enum diag_level {
    DIAG_PROGRESS, /* replaces the previous progress line; empty text clears it */
    DIAG_NOTE,     /* ferv chose another way, and the answer is still whole */
    DIAG_WARNING,  /* part of the answer is missing */
    DIAG_LOG,      /* another's lines, which the user has asked to see */
};

struct diag {
    void (*emit)(void *context, enum diag_level level, const char *text);
    /* Whether the user has asked to skip slow, optional work. May be NULL. */
    bool (*cancelled)(void *context);
    void *context;
};

/* A NULL sink drops everything. */
void diag_emit(const struct diag *diag, enum diag_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);
#define diag_progress(diag, ...) diag_emit(diag, DIAG_PROGRESS, __VA_ARGS__)
#define diag_note(diag, ...) diag_emit(diag, DIAG_NOTE, __VA_ARGS__)
#define diag_warn(diag, ...) diag_emit(diag, DIAG_WARNING, __VA_ARGS__)

void diag_progress_done(const struct diag *diag);
bool diag_cancelled(const struct diag *diag);
