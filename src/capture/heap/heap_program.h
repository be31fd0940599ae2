/*
 * Whether the heap library can be preloaded into a program. This is built into both ferv and the
 * library, where it may run in the child of a vfork: it allocates nothing, and only makes system
 * calls.
 */
#pragma once

#include <stdbool.h>

#include "capture/heap/heap_protocol.h"

struct heap_program {
    bool exists;
    enum heap_obstacle obstacle;
    bool needs_asan; /* as a shared library */
};

/* `path` is relative to the descriptor `folder`. A script is judged by its interpreter. */
struct heap_program heap_program_judge(int folder, const char *path);
