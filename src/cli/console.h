/* Standard error: where notes, warnings, progress and errors go. */
#pragma once

#include "base/diag.h"
#include "base/error.h"
#include "base/vec.h"

struct console {
    struct diag diag;
    bool is_quiet;    /* hides notes and progress */
    string_vec said;  /* each note and warning is said once */
    string_vec *held; /* while the browser has the screen, they go here instead */
    bool shows_progress;
    u64 last_progress;
};

/* The console must stay where it is. */
void console_init(struct console *console);
void console_deinit(struct console *console);
void console_warn_all(struct console *console, const string_vec *caveats);

void console_print_error(const struct error *error);

/* Columns of the terminal that `fd` is, or `fallback`. */
size_t terminal_width(int fd, size_t fallback);
bool terminal_has_colour(int fd);
