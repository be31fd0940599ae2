/* Fits the events that were asked for to what this machine has and allows, and says what changed.
 */
#pragma once

#include "base/diag.h"
#include "capture/permits.h"
#include "event/evlist.h"

struct negotiator {
    const struct permits *permits;
    const struct diag *diag;
    /* event_probe_group(), except in tests */
    int (*probe)(const struct perf_event_attr *attrs, size_t count, i32 cpu);
    bool is_cpu_wide; /* the events will be opened on CPUs, and not on tasks */
};

/* Whether any of the named events can be sampled as it is, but for hiding guests. */
bool negotiator_can_sample(const struct negotiator *negotiator, const char *names,
                           u64 branch_filter);

/* The events have been configured for sampling. Fails if none is left. */
struct error *negotiate_sampling(const struct negotiator *negotiator,
                                 struct evlist *events) MUST_CHECK;
/* Sets each event's source. One that the machine lacks stays, unless it is optional. */
struct error *negotiate_counting(const struct negotiator *negotiator,
                                 struct evlist *events) MUST_CHECK;
/* The same where there are no perf events, and only the accounts of rusage and /proc. */
void negotiate_accounting(struct evlist *events);
