/* When and how a command opens the terminal browser. */
#pragma once

#include "cli/annotating.h"
#include "cli/reading.h"
#include "cli/table/answer.h"
#include "view/tui/browser.h"

enum screen_choice {
    SCREEN_IF_TERMINAL,
    SCREEN_NEVER,
};

struct screen_settings {
    enum screen_choice choice;
    enum answer text_has_colour;
};

extern const struct option screen_options[]; /* for a struct screen_settings */

bool screen_is_wanted(const struct screen_settings *settings);
/* Of text that is printed in its place. */
bool text_has_colour(const struct screen_settings *settings);

/* After loading. */
void reading_init_annotator(struct reading *reading, const struct reading_settings *settings,
                            const struct annotating *annotating, struct annotator *annotator);

/*
 * Sets the input's colour and warnings. While the browser runs, what the console would print joins
 * `warnings`. `*has_run` stays false if the terminal cannot be used, and text should be printed.
 */
struct error *browse(struct browser_input *input, struct console *console, string_vec *warnings,
                     bool *has_run) MUST_CHECK;
