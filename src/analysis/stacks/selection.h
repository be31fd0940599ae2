/* The samples that an export, a page or one side of a difference is of. */
#pragma once

#include "event/evlist.h"
#include "profile/profile.h"

#define ALL_EVENTS UINT32_MAX

struct selection {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct evlist *events;
    const struct sample_filter *filter;
    u32 event; /* or ALL_EVENTS */
    bool by_samples;
};

bool selection_has(const struct selection *selection, const struct profile_entry *entry);
enum weight_unit selection_unit(const struct selection *selection, u32 event);
/* What a weight in UNIT_COUNT is a number of: the event, or "samples". */
const char *selection_counted(const struct selection *selection, u32 event);

static inline u64 selection_weight(const struct selection *selection, struct weight weight)
{
    return selection->by_samples ? weight.samples : weight.period;
}

static inline const struct context *selection_context(const struct selection *selection, u32 entry)
{
    return &selection->profile->contexts
                .items[selection->profile->entries.items[entry].key.context];
}
