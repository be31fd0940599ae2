/* The events of `ferv heap`, in the order of its recordings. All but one are in bytes. */
#pragma once

enum heap_event {
    HEAP_BYTES,
    HEAP_COUNT,
    HEAP_AT_PEAK,
    HEAP_AT_EXIT,
    HEAP_MAPPED_BYTES, /* anonymous memory that no followed allocator took */
    HEAP_EVENT_COUNT,
};

#define HEAP_MAPPED_NAME "mapped-bytes"
#define HEAP_EVENT_NAMES                                                                           \
    {                                                                                              \
        "alloc-bytes", "alloc-count", "live-at-peak", "live-at-exit", HEAP_MAPPED_NAME             \
    }
