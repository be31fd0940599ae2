/* An annotation as text, in the layout of `perf annotate --stdio`, or as JSON. */
#pragma once

#include "view/json.h"
#include "view/listing/listing.h"

/* "hot in app: 99.30% of cycles (150 samples)", with each event. */
void annotation_put_title(buffer *line, const struct annotation *annotation,
                          const struct evlist *events, size_t name_width);

void annotation_print_text(struct out *out, const struct listing *listing,
                           const struct evlist *events, bool has_colour);
void annotation_print_json(struct json *json, struct listing *listing, const struct evlist *events);
