#include "cli/rows/stat_rows.h"

const struct option stat_rows[] = {
    MOOT(0, "metric-no-merge", NULL,
         "metrics share a count only where they need the very same events"),
    MOOT(0, "percore-show-thread", NULL, "no event is summed by core unless all are"),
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
