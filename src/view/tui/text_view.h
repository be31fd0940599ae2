/* Lines to read: the help, the warnings, an error. */
#pragma once

#include "view/tui/view.h"

/* Takes the lines. */
struct view *text_view_create(const char *title, string_vec lines);

/* Takes the error, which may be NULL. */
void browser_say_error(struct browser *browser, struct error *error);
/* Shows these, and then the warnings. */
void browser_show_notes(struct browser *browser, const string_vec *notes);
