/* The options of annotation, which `annotate`, `report` and `top` share. */
#pragma once

#include "cli/options.h"
#include "view/listing/listing.h"

struct annotating {
    struct listing_style style;
    struct annotator_options annotator;
    const char *vmlinux;
};

#define ANNOTATING_DEFAULTS                                                                        \
    {                                                                                              \
        .style.shows_source = true                                                                 \
    }

extern const struct option annotating_options[]; /* for a struct annotating */

void annotating_deinit(struct annotating *settings);
