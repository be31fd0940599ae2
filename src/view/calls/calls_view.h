/* What `ferv calls` prints. */
#pragma once

#include "analysis/calls/call_study.h"
#include "view/json.h"

struct calls_view {
    const struct call_study *study;
    const struct symbolizer *symbolizer;
    bool is_chosen;   /* the user has said which calls are slow */
    const char *path; /* of the recording, for the next command */
    size_t width;
    bool has_colour;
};

/* Appends a sentence about a function's slow calls, and one about any that hang. */
void calls_put_sentence(buffer *text, const struct calls_view *view,
                        const struct function_study *function);
void calls_print_text(struct out *out, const struct calls_view *view);
/* Into an object that is open. */
void calls_print_json(struct json *json, const struct calls_view *view);
