#include "cli/rows/stat_rows.h"

#define NO_CACHE_TOPOLOGY "it does not know which cores share a cache. Use --per-core or --per-die."
#define NO_RETIRE_LATENCY "none of its metrics takes a retire latency. Leave it out."

const struct option stat_rows[] = {
    MOOT(0, "metric-no-merge", NULL,
         "metrics share a count only where they need the very same events"),
    MOOT(0, "percore-show-thread", NULL, "no event is summed by core unless all are"),
    MOOT(0, "metric-no-threshold", NULL, "no event is counted for a metric's threshold"),
    MOOT(0, "bpf-counters", NULL, "ferv opens counters of its own, which give the same counts"),
    MOOT(0, "bpf-attr-map", "FILE", "no counters are shared with other programs"),
    LACKING('b', "bpf-prog", "ID",
            "it counts for tasks and CPUs, and not for BPF programs. Use 'bpftool prog profile'."),
    LACKING(0, "per-cluster", NULL, NO_CACHE_TOPOLOGY),
    LACKING(0, "per-cache", "LEVEL", NO_CACHE_TOPOLOGY, OPTION_ATTACHED),
    LACKING(0, "record-tpebs", NULL, NO_RETIRE_LATENCY),
    LACKING(0, "tpebs-mode", "MODE", NO_RETIRE_LATENCY),
    LACKING(0, "metric-no-group", NULL,
            "a ratio is right only if its events are counted over the same time. Name the events "
            "with -e, each in braces of its own, to count them apart."),
    LACKING('T', "transaction", NULL,
            "it has no metrics of transactional memory. Count -e cpu/cycles-t/,cpu/tx-start/ and "
            "their like."),
    LACKING(0, "smi-cost", NULL,
            "that would change a setting of the whole machine. Count the interrupts with -a -e "
            "msr/smi/."),
    LACKING(0, "iostat", "PORTS",
            "it does not know which uncore unit serves each PCIe port. Count the uncore_iio events "
            "with -a -e.",
            OPTION_ATTACHED),
    {0},
};
