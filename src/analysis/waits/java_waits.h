/* What Java's frames say of a wait. Below them, each is the same condition of its thread's own. */
#pragma once

#include "analysis/waits/wait_kinds.h"

/* `locations` are the stack of a thread that was blocked, from the label up. */
void java_wait_refine(struct wait_story *story, struct symbolizer *symbolizer,
                      const u32_vec *locations);
/* It is one of those through which every kind of wait passes, and so tells none apart. */
bool java_function_only_waits(const struct function *function);
