/* The events that are counted when none are named. */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

struct error *default_counts_add(struct evlist *events, bool is_cpu_wide) MUST_CHECK;
/* What each -d adds: the data caches, then the other caches and TLBs, then prefetches. */
struct error *detailed_counts_add(struct evlist *events, unsigned level) MUST_CHECK;
