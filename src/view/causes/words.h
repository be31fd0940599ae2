/* How the views of causes name a frame, a culprit and a time. */
#pragma once

#include "base/printable.h"
#include "view/text/summary_view.h"

#define NAME_WIDTH 48

struct short_text time_text(double ns);
/* NULL for NO_FRAME. */
const char *frame_name(const struct symbolizer *symbolizer, u32 frame);
/* "lookup (cache.c:8)" */
void frame_put(buffer *line, const struct symbolizer *symbolizer, u32 frame, size_t width);
/* Its symbol, file and line. It may be NO_FRAME. */
void frame_put_json(struct json *json, const struct symbolizer *symbolizer, u32 frame);

/* "running", "sleeping", "waiting on a pipe". */
const char *culprit_activity(const struct culprit *culprit);
void culprit_put_command(buffer *line, const struct culprit *culprit);
/* Its frame, or its command, or what is known in their place. */
void culprit_put(buffer *line, const struct summary_view *view, const struct culprit *culprit);
