/* Defines the tracepoints of the events that are `on_demand`: markers, and the kernel's functions.
 */
#pragma once

#include "base/diag.h"
#include "capture/process/target.h"
#include "event/evlist.h"

/* One guard removes them all, and belongs to the last of them. */
struct error *demands_define(struct evlist *events, const struct target *target,
                             const struct diag *diag) MUST_CHECK;
