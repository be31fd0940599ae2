/* Where the functions of a given name start in a file, for whoever would put a probe there. */
#pragma once

#include "base/error.h"
#include "binary/elf/debug_search.h"

typedef bool symbol_visitor(void *context, const GElf_Sym *entry, const char *name);

/* Stops, and returns true, once `visit` does. `file` may be NULL. */
bool elf_file_visit_symbols(const struct elf_file *file, symbol_visitor *visit, void *context);

/* `name` is mangled or not, with or without parameters. Appends file offsets, each once. */
struct error *entry_points_find(const char *path, const char *name,
                                const struct debug_search *search, u64_vec *offsets) MUST_CHECK;
/* Whether the code there only chooses among several functions, as an IFUNC's does. */
bool entry_point_is_chooser(const struct elf_file *file, u64 address);
/* Whether it imports one of `names`, which end with NULL; or is static, and has one linked in. */
bool entry_points_are_used(const struct elf_file *file, const char *const *names);
