/* The kernel's filters on the fields of a tracepoint, such as "count > 1 && fd == 2". */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

/* Adds a condition to the tracepoints of the latest evlist_parse(). Fails if it had none. */
bool event_filter_add(struct evlist *events, const char *condition);

/* For a descriptor that has just been opened, whose inherited copies then have the filter too. */
struct error *event_filter_apply(const struct event *event, int fd) MUST_CHECK;
