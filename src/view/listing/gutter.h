/* The arrows beside a listing that show its jumps. The shortest get the few lanes that there are.
 */
#pragma once

#include "analysis/code/annotation.h"

#define GUTTER_LANES 5

struct gutter {
    char (
        *cells)[GUTTER_LANES + 1]; /* by instruction: the lanes from the outside in, then a head */
    size_t lanes;                  /* in use */
};

void gutter_init(struct gutter *gutter, const struct annotation *annotation);
void gutter_deinit(struct gutter *gutter);

void gutter_put(buffer *line, const struct gutter *gutter, u32 instruction);
/* For a row that lies just above the instruction. */
void gutter_put_between(buffer *line, const struct gutter *gutter, u32 instruction);
