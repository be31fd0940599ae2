/* A line of a source file, but only if the file can still be the one that was compiled. */
#pragma once

#include "base/util.h"

enum source_state {
    SOURCE_FOUND,
    SOURCE_MISSING,
    SOURCE_CHANGED,
};

/* `build_date` is the binary's. Sets `*text`, trimmed, when found; the caller frees. */
enum source_state source_text_read(const char *path, u32 line, u64 build_date, char **text);
