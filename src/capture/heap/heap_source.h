/*
 * Samples of allocations, from the preloaded library. What was live at the peak is known only at
 * the end, so those samples come last, each program's after its mmap records once more.
 */
#pragma once

#include "capture/heap/live_heap.h"
#include "capture/live_source.h"

struct heap_outcome {
    struct heap_history history;
    u64 untracked_bytes; /* in blocks whose frees could not be followed */
};

/*
 * Adds its events, and puts the library into the environment for `program`. There is a source to
 * destroy also after a failure. `outcome` is filled when it stops.
 */
struct error *heap_source_create(const char *program, struct evlist *events,
                                 struct heap_outcome *outcome,
                                 struct live_source **source) MUST_CHECK;
