/* The events that are counted when none are named. */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

struct error *default_counts_add(struct evlist *events, bool is_cpu_wide) MUST_CHECK;
/* Without the caches' events. */
struct error *perfs_default_counts_add(struct evlist *events, bool is_cpu_wide) MUST_CHECK;
/* Level 1, for each kind of core that has it. */
struct error *top_down_counts_add(struct evlist *events) MUST_CHECK;
/* Puts the top-down metrics that were named alone in a group behind `slots`, which they need. */
struct error *top_down_add_leaders(struct evlist *events) MUST_CHECK;
/* What each -d adds: the data caches, then the other caches and TLBs, then prefetches. */
struct error *detailed_counts_add(struct evlist *events, unsigned level) MUST_CHECK;
