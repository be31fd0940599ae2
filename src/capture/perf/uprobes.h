/*
 * Turns each probe:BINARY:FUNCTION event into a tracepoint. The kernel's uprobe PMU would need no
 * cleaning up, but its events cannot be inherited: a fork of the target would fail. So the probe is
 * defined in tracefs, and a process of its own removes it when the event goes, even if ferv is
 * killed.
 */
#pragma once

#include "base/diag.h"
#include "base/error.h"
#include "event/evlist.h"

/* Call it before any thread is started. */
struct error *uprobes_define(struct evlist *events, const struct diag *diag) MUST_CHECK;

/*
 * To add to the sample type of one inherited event. The kernel swaps the events of related threads
 * at a switch, and takes a probe out of a process once those that are left name only threads that
 * have ended. It does not swap where an inherited event has these bits.
 */
u64 uprobes_sample_type(const struct evlist *events);
