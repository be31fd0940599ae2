/* The lines with which perf's top starts each update. */
#pragma once

#include "base/out.h"
#include "pipeline/live/monitor.h"

/* A monitor's totals at one moment. */
struct top_totals {
    u64 time;
    struct sample_counts counts;
    u64 lost, dropped;
};

struct top_totals top_totals_of(const struct monitor *monitor, u64 now);

/* Clears the screen, also where the output is piped: scripts split updates at that. */
void top_print_perfs_heading(struct out *out, const struct monitor *monitor,
                             const struct top_totals *last, const struct top_totals *now);
