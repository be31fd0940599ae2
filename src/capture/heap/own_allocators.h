/* Finds allocators that a file calls directly, where the heap library cannot stand between. */
#pragma once

#include <stdbool.h>

/*
 * The allocator's name, or NULL. `is_followed` says that the library stands before what the file
 * exports.
 */
const char *own_allocator_of(const char *path, bool is_followed);
