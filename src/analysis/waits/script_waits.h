/* What a wait is for, where a script's frames say so: all its locks look alike to the kernel. */
#pragma once

#include "analysis/waits/wait_kinds.h"

/*
 * Corrects the kind that the native frames gave a blocked thread's story. `locations` are its
 * stack, from the label up.
 */
void script_wait_refine(struct wait_story *story, struct symbolizer *symbolizer,
                        const u32_vec *locations);
