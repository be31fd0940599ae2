/*
 * Samples of allocations, from the preloaded library. What was live at the peak is known only at
 * the end, so those samples come last, each program's after its mmap records once more.
 */
#pragma once

#include "capture/heap/live_heap.h"
#include "pipeline/live/request.h"

struct heap_outcome {
    struct heap_history history;
    u64 untracked_bytes; /* in blocks whose frees could not be followed */
};

/* Gives the request its source and events. `outcome` is filled when the recording stops. */
struct error *heap_source_prepare(struct record_request *request,
                                  struct heap_outcome *outcome) MUST_CHECK;
