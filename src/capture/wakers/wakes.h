/* Who wakes whom, from the scheduler's tracepoint, where that is permitted. */
#pragma once

#include "event/trace_formats.h"

struct wake_fields {
    struct trace_field woken, flags;
};

/* False if this user or this kernel cannot have it. */
bool wakes_configure(struct event *event, struct wake_fields *fields);
/* Makes a RECORD_WAKE of a sample. False if it is an interrupt's, and so of no thread. */
bool wakes_convert(const struct wake_fields *fields, struct record *record);
