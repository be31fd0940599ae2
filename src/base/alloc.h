/*
 * Allocation that cannot fail: running out of memory ends the process. A size that comes from a
 * file is checked against that file before it gets here.
 */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "base/util.h"

void *xalloc(size_t size);
void *xzalloc(size_t count, size_t size);
void *xreallocarray(void *memory, size_t count, size_t size);
void *xclone(const void *bytes, size_t size);
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length);
char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

/* Frees the variable when it leaves its scope. */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))

/* Takes a pointer out of a variable, so that a scope guard leaves it alone. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __typeof__(variable) taken = (variable);                                                   \
        (variable) = NULL;                                                                         \
        taken;                                                                                     \
    })
