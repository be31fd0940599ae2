/* The CPU makers' own names for events, such as INST_RETIRED.ANY_P, from libpfm4. */
#pragma once

#include "base/vec.h"
#include "event/abi.h"

/* Sets the type and configs, and any precision that the name asks for. */
bool vendor_event_lookup(const char *name, struct perf_event_attr *attr);

/* Appends a name to one and what it counts to the other, for each event of this machine's CPU. */
void vendor_events_list(string_vec *names, string_vec *descriptions);
