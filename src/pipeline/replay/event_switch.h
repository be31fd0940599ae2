/* Samples count only from one of a first event to one of a second, any number of times. */
#pragma once

#include "base/error.h"
#include "event/hybrid/parts.h"

struct event_switch_options {
    const char *on, *off; /* names of events; either may be NULL */
    bool keeps_both;      /* their own samples count too */
};

struct event_switch {
    u32 on, off; /* or NO_EVENT */
    bool keeps_both, is_off;
};

struct error *event_switch_init(struct event_switch *state,
                                const struct event_switch_options *options,
                                const struct evlist *events) MUST_CHECK;

static inline bool event_switch_is_used(const struct event_switch *state)
{
    return state->on != NO_EVENT || state->off != NO_EVENT;
}

/* Show it the event of each sample, in time order. */
bool event_switch_passes(struct event_switch *state, u32 event);
