/* A summary's verdict and its cause: the first paragraph, the tables under it, and their JSON. */
#pragma once

#include "view/text/summary_view.h"

/* The caller frees. */
char *cause_paragraph(const struct summary_view *view);

/* The threads that were set aside, who waits for the cause, and what else the time went to. */
void cause_print_tables(struct out *out, const struct summary_view *view);
/* Whether they are about waits, which then take the room of some functions. */
bool cause_shows_waits(const struct summary_view *view);

/* The cause, the other rows and the waits, into an object that is open. */
void cause_print_json(struct json *json, const struct summary_view *view);
