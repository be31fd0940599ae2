/* Many small allocations that are freed together. A zeroed arena is empty. */
#pragma once

#include "base/util.h"

struct arena {
    struct arena_block *block;
    size_t used, size;
};

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_deinit(struct arena *arena);
