/* The options of annotation, which `annotate`, `report` and `top` share. */
#pragma once

#include "cli/options.h"
#include "view/listing.h"

struct annotating {
    struct listing_style style;
    struct source_search sources;
    bool intel_syntax;
    const char *objdump, *vmlinux;
};

#define ANNOTATING_DEFAULTS                                                                        \
    {                                                                                              \
        .style.shows_source = true                                                                 \
    }

extern const struct option annotating_options[]; /* for a struct annotating */

/* Sets the members of an annotator that come from the options, which must outlive it. */
void annotating_apply(const struct annotating *settings, struct annotator *annotator);
void annotating_deinit(struct annotating *settings);
