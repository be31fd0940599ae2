/* The events that sample loads and stores on this machine. */
#pragma once

#include "capture/perf/negotiate.h"
#include "event/pmu.h"

struct memory_choice {
    bool loads, stores;
    u64 least_latency; /* in cycles; only Intel's loads take it */
};

/* In the syntax of -e, or NULL if there are none. The caller frees. */
char *memory_events_for(const pmu_list *pmus, const struct memory_choice *choice);
/* A virtual machine may list them, and take them only without the precision that gives addresses.
 */
bool memory_events_work(const pmu_list *pmus, const struct negotiator *negotiator);
