/* The tables of `ferv diff`. */
#pragma once

#include "analysis/stacks/difference.h"
#include "view/json.h"

struct difference_view {
    const struct difference *difference;
    const struct event *event;
    const struct difference *waiting; /* what is compared beside that event, or NULL */
};

/* `most_rows` is for each table. */
void difference_print_text(struct out *out, const struct difference_view *view, size_t most_rows);
/* Into an object that is open. */
void difference_print_json(struct json *json, const struct difference_view *view, size_t most_rows);
/* "cpu-clock went from 1.00 s to 1.10 s (+10.0%). 1 function changed by...". The caller frees. */
char *difference_headline(const struct difference_view *view);
