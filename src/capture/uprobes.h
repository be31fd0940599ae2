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
