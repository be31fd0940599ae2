/* A summary's bursts. Each function does nothing, or gives null, where there are none. */
#pragma once

#include "view/text/summary_view.h"

/* Appends a space and sentences. */
void bursts_put_sentence(buffer *text, const struct summary_view *view);
void bursts_print_json(struct json *json, const struct summary_view *view);
