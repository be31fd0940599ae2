/* Finds allocators that a file calls directly, where the heap library cannot stand between. */
#pragma once

#include "capture/heap/programs.h"

/* Of the programs that the library was in. */
void own_allocators_list(const struct programs *programs, struct omissions *omissions);
