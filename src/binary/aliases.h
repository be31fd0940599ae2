/*
 * The other names at a function's address. They are kept as one string, in memory and in a
 * recording: a line for each, which starts with its kind.
 */
#pragma once

#include "base/buffer.h"

/* Between the names of functions that share their code, where they are shown as one. */
#define FOLD_MARK " | "

/* The values are part of the file format. */
enum alias_kind {
    ALIAS_SPELLING = '=', /* of the same function, as __libc_free is of free */
    ALIAS_FOLDED = '|',   /* another function, whose code was the same and was dropped */
};

struct alias {
    enum alias_kind kind;
    const char *name; /* not terminated */
    size_t length;
};

/* glibc calls its own functions by a twin that has this prefix, which is sometimes all that is
 * left. */
static inline const char *alias_without_prefix(const char *name)
{
    size_t length = strlen("__GI_");
    return strncmp(name, "__GI_", length) == 0 && name[length] ? name + length : name;
}

static inline void aliases_add(buffer *aliases, enum alias_kind kind, const char *name)
{
    buffer_printf(aliases, "%c%.*s\n", kind, (int)strcspn(name, "\n"), name);
}

/* Takes the first off `*aliases`, which may be NULL. */
static inline bool aliases_next(const char **aliases, struct alias *alias)
{
    const char *line = *aliases, *end = line && *line ? strchr(line + 1, '\n') : NULL;
    if (!end)
        return false;
    *alias = (struct alias){*line == ALIAS_FOLDED ? ALIAS_FOLDED : ALIAS_SPELLING, line + 1,
                            (size_t)(end - line - 1)};
    *aliases = end + 1;
    return true;
}
