/* The names of the events that every kernel defines: hardware, software and cache. */
#pragma once

#include "base/vec.h"
#include "event/abi.h"

/* Sets the type and config for such a name. */
bool event_name_lookup(const char *name, struct perf_event_attr *attr);

/* Appends every such name; with `aliases`, also the other spellings. */
void event_names_list(string_vec *names, bool aliases);

/* The name that perf gives an attr that comes without one. The caller frees. */
char *event_name_of(const struct perf_event_attr *attr);
