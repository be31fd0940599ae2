/* What slow calls or turns did that the others did not: a sentence, a table and JSON. */
#pragma once

#include "analysis/calls/contrast.h"
#include "view/json.h"

/* "97% of the extra time running in f (a.c:3), which the others do not run." It has a deed. */
void contrast_put_chief(buffer *text, const struct contrast *contrast,
                        const struct symbolizer *symbolizer);
/* Nothing if it has no deeds. `unit` is "call" or "turn". */
void contrast_print_table(struct out *out, const struct contrast *contrast,
                          const struct symbolizer *symbolizer, const char *unit, bool has_colour);
/* Into an object that is open. */
void contrast_print_json(struct json *json, const struct contrast *contrast,
                         const struct symbolizer *symbolizer);
