#include "cli/rows/report_rows.h"

const struct option report_rows[] = {
    LACKING(0, "branch-history", NULL,
            "a call graph cannot hold branch records. Use -b for the branches, and -g for the "
            "stacks."),
    LACKING(0, "total-cycles", NULL,
            "basic blocks are not made from branch records. Use '-b --sort "
            "symbol_from,srcline_from,cycles'."),
    LACKING(0, "mem-mode", NULL,
            "memory accesses have a command of their own. Use 'ferv mem report'."),
    LACKING(0, "samples", "N",
            "the browser does not open single samples. Use 'ferv script --symbols NAME'."),
    LACKING(0, "show-ref-call-graph", NULL,
            "a stack is shown only for the event that it was taken for. Use -g with -e and the "
            "event that has the stacks."),
    {0},
};
