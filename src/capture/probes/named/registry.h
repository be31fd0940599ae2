/* The probes that last until someone removes them, as the kernel keeps them for all tools. */
#pragma once

#include "base/error.h"
#include "capture/probes/site.h"

/* Sorted by name. Those of a running ferv are left out. Values have only their names. */
struct error *registry_read(probe_events *events) MUST_CHECK;
/* False also if that cannot be known. */
bool registry_has(const char *name);
/* All its sites, or none. */
struct error *registry_add(const struct probe_event *event) MUST_CHECK;
struct error *registry_remove(const struct probe_event *event) MUST_CHECK;

/* The line that defines a site, without its end. The caller frees. */
char *registry_spell(const struct probe_event *event, const struct probe_site *site);
