/* Functions' names where room is short. Each function returns the columns taken. */
#pragma once

#include "base/buffer.h"
#include "profile/symbolizer.h"

/* Template arguments go first, then parameters, then scopes, then the middle. */
size_t brief_name_put(buffer *line, const char *name, size_t width);
/* Loses only its middle, and has " (inlined)" where that applies. */
size_t function_name_put(buffer *line, const struct function *function, size_t width);
