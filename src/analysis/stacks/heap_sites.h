/* A heap profile by the line that allocates, and that function's caller. */
#pragma once

#include "capture/heap/heap_outcome.h"
#include "profile/profile.h"

struct heap_figures {
    u64 amounts[HEAP_EVENT_COUNT];
    struct doubt doubts[HEAP_EVENT_COUNT];
};

struct heap_site {
    struct {
        u32 function, line;
        u32 caller; /* a function, or UINT32_MAX */
        u32 unused;
    } key;
    const char *file;
    struct heap_figures figures;
};

typedef TABLE(struct heap_site) heap_sites;

/* The profile has stacks, and keeps the order of its samples. */
void heap_sites_gather(heap_sites *sites, struct heap_figures *totals,
                       const struct heap_outcome *outcome, const struct profile *profile,
                       struct symbolizer *symbolizer);
/* Sorts them by one event, so that none can be added afterwards. */
void heap_sites_rank(heap_sites *sites, enum heap_event event);
