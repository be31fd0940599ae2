/* Finds USDT markers in some files, as events with the sites and values that their probes need. */
#pragma once

#include "base/diag.h"
#include "base/error.h"
#include "capture/probes/site.h"

/* `pattern` is a glob of "sdt_PROVIDER:NAME". Appends events that are not yet aligned. */
void markers_search(const string_vec *paths, const char *pattern, probe_events *events);
/* Why that found none. `where` names the files. */
struct error *markers_missing(const string_vec *paths, const char *pattern,
                              const char *where) MUST_CHECK;
/* Makes an argument the text that it points to. */
struct error *marker_read_string(struct probe_event *event, const char *argument) MUST_CHECK;
/* Aligns the event, and warns of the values that it loses. */
void markers_align(struct probe_event *event, const struct diag *diag);
