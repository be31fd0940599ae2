/*
 * The program and its libraries, as the loader lists them. Unlike dlsym(), a look-up here allocates
 * nothing, takes no lock and leaves no error behind, so it works inside the very first malloc.
 */
#pragma once

#include <link.h>

#include "base/util.h"

/* The program comes first; then follow `l_next`. */
const struct link_map *objects_first(void);
/* This library. */
const struct link_map *objects_own(void);

/* The value of an entry in its dynamic section, or 0. */
uintptr_t object_value(const struct link_map *object, int tag);
/* The same for an entry that is an address. */
void *object_table(const struct link_map *object, int tag);

/* The default version of a plain function that it defines, or NULL. */
Elf64_Sym *object_function(const struct link_map *object, const char *name);
/* The first from `object` on that defines the function, or NULL. */
const struct link_map *objects_find(const struct link_map *object, const char *name);
/* The function's address there, or NULL. */
void *objects_address(const struct link_map *object, const char *name);
