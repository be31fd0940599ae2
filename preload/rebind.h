/*
 * Puts a wrapper before a function without exporting its name. Programs ask whether `mallocx` or
 * `tc_malloc` exists to learn which allocator they have, so the library must not define them.
 *
 * Two things are changed. The symbol in the library that defines the function gets the wrapper's
 * address, for all that is bound from now on, even with RTLD_DEEPBIND. And so does each slot that
 * the loader has filled already.
 */
#pragma once

#include "capture/heap/heap_protocol.h"
#include "objects.h"

struct rebinding {
    const struct link_map *object; /* that defines it */
    Elf64_Sym *symbol;
    uintptr_t function, wrapper;
};

/* Returns false if some memory could not be made writable. */
bool rebind(const struct rebinding *rebindings, size_t count);
/* From its first segment to the end of its last. */
struct heap_range rebind_range_of(const struct link_map *object);
