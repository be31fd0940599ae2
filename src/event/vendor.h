/* The CPU makers' own names for events, such as INST_RETIRED.ANY_P, from libpfm4. */
#pragma once

#include "base/vec.h"
#include "event/pmu.h"

/* Appends its encoding for each type of PMU that has it. */
void vendor_event_lookup(const char *name, attr_list *attrs);
/* Copies the configs of one, and any precision or privilege that the name asked for. */
void vendor_event_apply(const struct perf_event_attr *found, struct perf_event_attr *attr);

/* Appends a name to one and what it counts to the other, for each event of this machine's CPU. */
void vendor_events_list(string_vec *names, string_vec *descriptions);
