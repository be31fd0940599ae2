/* What `ferv heap` ends with. `json` is NULL for text. */
#pragma once

#include "analysis/stacks/heap_sites.h"
#include "view/json.h"

void heap_print(struct out *out, struct json *json, const struct profile *profile,
                struct symbolizer *symbolizer, const struct heap_outcome *outcome);
