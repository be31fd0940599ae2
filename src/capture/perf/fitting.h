/*
 * Who gets a counter. The kernel accepts a group that would fit on an idle PMU, and then never runs
 * it if the NMI watchdog or a pinned sampler holds one of those counters.
 */
#pragma once

#include "base/diag.h"
#include "capture/permits.h"
#include "event/evlist.h"

/*
 * Splits the weak groups that would never run, and warns of the others. `samplers` is how many
 * counters ferv's own pinned events hold.
 */
void fitting_split_groups(struct evlist *events, const struct permits *permits, unsigned samplers,
                          const struct diag *diag);

/*
 * Pins the sampled hardware event of each kind of core, so that counters beside it cannot rotate
 * it out. Several are left as they are: one that was pinned and did not fit would stop for good.
 */
void fitting_pin_samplers(struct evlist *events);

enum sampled_counters {
    SAMPLES_NO_COUNTER,
    SAMPLES_PINNED_COUNTER,
    SAMPLES_SHARED_COUNTERS, /* any other event would take turns from them */
};

enum sampled_counters fitting_sampled_counters(const struct evlist *events);
