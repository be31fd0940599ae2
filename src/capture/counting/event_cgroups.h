/* A cgroup for each event, as in "-e cycles,cycles -G db,web". */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

/*
 * Gives the events the names in order, and lists the distinct ones in `cgroups`. An event with an
 * empty name, or with none left for it, counts all that runs.
 */
struct error *event_cgroups_assign(struct evlist *events, const string_vec *names,
                                   string_vec *cgroups) MUST_CHECK;
