/* When and how a command opens the terminal browser. */
#pragma once

#include "cli/annotating.h"
#include "cli/reading.h"
#include "view/tui/browser.h"

enum screen_choice {
    SCREEN_IF_TERMINAL,
    SCREEN_NEVER,
};

extern const struct option screen_options[]; /* for an enum screen_choice */

bool screen_is_wanted(enum screen_choice choice);

/* After loading. */
void reading_init_annotator(struct reading *reading, const struct reading_settings *settings,
                            const struct annotating *annotating, struct annotator *annotator);

/*
 * Sets the input's colour and warnings. While the browser runs, what the console would print joins
 * `warnings`. `*has_run` stays false if the terminal cannot be used, and text should be printed.
 */
struct error *browse(struct browser_input *input, struct console *console, string_vec *warnings,
                     bool *has_run) MUST_CHECK;
