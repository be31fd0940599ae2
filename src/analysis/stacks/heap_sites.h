/* A heap profile by the line that allocates, and that function's caller. */
#pragma once

#include "event/heap.h"
#include "profile/profile.h"

struct heap_site {
    struct {
        u32 function, line;
        u32 caller; /* a function, or UINT32_MAX */
        u32 unused;
    } key;
    const char *file;
    u64 amounts[HEAP_EVENT_COUNT];
};

typedef TABLE(struct heap_site) heap_sites;

/* The profile has stacks. */
void heap_sites_gather(heap_sites *sites, u64 totals[HEAP_EVENT_COUNT],
                       const struct profile *profile, struct symbolizer *symbolizer);
/* Sorts them by one event, so that none can be added afterwards. */
void heap_sites_rank(heap_sites *sites, enum heap_event event);
