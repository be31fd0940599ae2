/*
 * Samples of allocations, from the preloaded library, and of mappings, from it and from the kernel.
 * What was live at the peak and who mapped what are known only at the end, so those samples come
 * last, each program's after its mmap records once more.
 */
#pragma once

#include "capture/heap/heap_outcome.h"
#include "capture/live_source.h"

/*
 * Adds its events, and puts the library into the environment for `program`. There is a source to
 * destroy also after a failure. `outcome` is filled when it stops.
 */
struct error *heap_source_create(const char *program, struct evlist *events,
                                 struct heap_outcome *outcome,
                                 struct live_source **source) MUST_CHECK;
