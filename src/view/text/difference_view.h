/* The table of `ferv diff`. */
#pragma once

#include "analysis/stacks/difference.h"
#include "view/json.h"

void difference_print_text(struct out *out, const struct difference *difference,
                           const struct event *event, size_t most_rows);
/* Into an object that is open. */
void difference_print_json(struct json *json, const struct difference *difference,
                           const struct event *event, size_t most_rows);
/* "cpu-clock went from 1.00 s to 1.10 s (+10.0%). 1 function really changed." The caller frees. */
char *difference_sentence(const struct difference *difference, const struct event *event);
