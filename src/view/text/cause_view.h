/* A summary's verdict and its cause: the first paragraph, the tables under it, and their JSON. */
#pragma once

#include "view/text/summary_view.h"

/* The first paragraph. The caller frees. */
char *cause_paragraph(const struct summary_view *view);
/* Who waits for the cause, what else the time went to, and the threads that were set aside. */
void cause_print_tables(struct out *out, const struct summary_view *view);
/* Whether they include waits, which then take the room of some functions. */
bool cause_shows_waits(const struct summary_view *view);

/* The cause, the other rows and the waits, into an object that is open. */
void cause_print_json(struct json *json, const struct summary_view *view);

/* "lookup (cache.c:8)" */
void frame_put(buffer *line, const struct symbolizer *symbolizer, u32 frame, size_t width);
/* "running", "sleeping", "waiting on a pipe". */
const char *culprit_activity(const struct culprit *culprit);
