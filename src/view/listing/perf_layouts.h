/* A function's instructions in the two layouts of `perf annotate`, for the scripts that read them.
 */
#pragma once

#include "base/out.h"
#include "view/listing/rows.h"

struct perf_listing {
    struct listing *listing; /* of machine code; only its annotation, style and sources are used */
    const struct evlist *events;
    u32_vec columns; /* those of the annotation that are shown, side by side */
    bool has_colour;
    bool spaces_operands; /* as objdump does for this architecture */
    bool sums_lines;      /* perf's -l; only for the first layout */
};

/* --stdio: addresses, and objdump's text. */
void perf_listing_print_plain(struct out *out, const struct perf_listing *view);
/* --stdio2: as on perf's screen, with labels and arrows. */
void perf_listing_print_screen(struct out *out, const struct perf_listing *view);
