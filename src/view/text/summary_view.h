/* The one screen that `ferv run` ends with. */
#pragma once

#include "analysis/verdict/summary.h"
#include "view/text/header_view.h"

struct summary_view {
    const struct summary *summary;
    const struct symbolizer *symbolizer;
    const struct recording *recording;
    const struct tally *tally;
    const string_vec *caveats;
    const char *path; /* of the recording, for the next command */
    size_t width;
    bool has_colour;
};

void summary_print_text(struct out *out, const struct summary_view *view);
void summary_print_json(struct json *json, const struct summary_view *view);
/* Only the verdict and the times, into an object that is open. */
void summary_put_verdict(struct json *json, const struct summary_view *view);
