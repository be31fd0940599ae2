/* Which events stand side by side, for --group. perf joins those of a group without being asked. */
#pragma once

#include "cli/table/answer.h"
#include "event/evlist.h"

/* Whether an event has a table of its own. If so, replaces `members` with those that share it. */
bool event_leads_table(enum answer joins_groups, bool as_perf, const struct evlist *events,
                       u32 event, u32_vec *members);
