/* The names of the events that every kernel defines: hardware, software and cache. */
#pragma once

#include "base/vec.h"
#include "event/evlist.h"

/* Sets the type and config for such a name. */
bool event_name_lookup(const char *name, struct perf_event_attr *attr);

/* TOOL_NONE if it is not duration_time, user_time or system_time. */
enum tool_event tool_event_lookup(const char *name);
const char *tool_event_name(enum tool_event tool);

/* The other spelling of a name from event_names_list(), or NULL. */
const char *event_name_alias(const char *name);

/* Appends every name that event_name_lookup() knows; with `aliases`, also the other spellings. */
void event_names_list(string_vec *names, bool aliases);

/* The name that perf gives an attr that comes without one. The caller frees. */
char *event_name_of(const struct perf_event_attr *attr);
