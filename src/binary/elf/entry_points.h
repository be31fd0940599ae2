/* Where the functions of a given name start in a file, for whoever would put a probe there. */
#pragma once

#include "base/error.h"
#include "binary/elf/debug_search.h"

/* `name` is mangled or not, with or without parameters. Appends file offsets, each once. */
struct error *entry_points_find(const char *path, const char *name,
                                const struct debug_search *search, u64_vec *offsets) MUST_CHECK;
