/* Fits the events that were asked for to what this machine has and allows, and says what changed.
 */
#pragma once

#include "base/diag.h"
#include "capture/permits.h"
#include "event/evlist.h"

struct negotiator {
    const struct permits *permits;
    const struct diag *diag;
    int (*probe)(const struct perf_event_attr *attr); /* event_probe(), except in tests */
};

/* The events have been configured for sampling. Fails if none is left. */
struct error *negotiate_sampling(const struct negotiator *negotiator,
                                 struct evlist *events) MUST_CHECK;
/* Sets each event's source. One that the machine lacks stays, unless it is optional. */
struct error *negotiate_counting(const struct negotiator *negotiator,
                                 struct evlist *events) MUST_CHECK;
/* The same where there are no perf events, and only the accounts of rusage and /proc. */
void negotiate_accounting(struct evlist *events);
