/* Puts the page together: web/ has its text, style and script, and web/model.js reads its data. */
#pragma once

#include "analysis/stacks/timeline.h"
#include "view/json.h"
#include "view/text/difference_view.h"

/* `facts` is a JSON object that is still open, and is built in memory. Coarsens the timeline until
 * it fits. */
void page_write(struct out *out, const char *title, struct json *facts, struct timeline *timeline);
/* `timeline` has the two sides as its events. */
void page_write_difference(struct out *out, const char *title, struct timeline *timeline,
                           const struct difference_view *view, const string_vec *caveats);
