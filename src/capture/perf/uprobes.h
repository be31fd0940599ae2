/*
 * Turns each event that is a probe or a marker into a tracepoint, which lasts as long as the event.
 */
#pragma once

#include "base/diag.h"
#include "base/error.h"
#include "capture/process/target.h"
#include "event/evlist.h"

/* Call it before any thread is started. A marker with wildcards becomes several events. */
struct error *uprobes_define(struct evlist *events, const struct target *target,
                             const struct diag *diag) MUST_CHECK;

/*
 * To add to the sample type of one inherited event. The kernel swaps the events of related threads
 * at a switch, and takes a probe out of a process once those that are left name only threads that
 * have ended. It does not swap where an inherited event has these bits. `has_more` says that
 * probes will be set later.
 */
u64 uprobes_sample_type(const struct evlist *events, bool has_more);
