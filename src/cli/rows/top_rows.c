#include "cli/rows/top_rows.h"

#define NO_BRANCHES "it has no table of branches. Use 'ferv record -b', and then 'ferv report'."
#define NO_SWITCHING                                                                               \
    "one event cannot switch the others. Use 'ferv record', and give it to 'ferv report'."

const struct option top_rows[] = {
    ALWAYS(0, "demangle-kernel", NULL, "the kernel's names are made readable as all others are"),
    MOOT(0, "raw-trace", NULL, "no column shows a tracepoint's fields"),
    MOOT(0, "force", NULL, "no file is read whose owner could matter"),
    MOOT(0, "no-bpf-event", NULL, "no records of BPF programs are kept"),
    MOOT(0, "namespaces", NULL, "no column shows namespaces"),
    MOOT(0, "all-cgroups", NULL, "no column shows cgroups; -G chooses one"),
    MOOT(0, "overwrite", NULL, "the rings are emptied as they fill"),
    MOOT(0, "num-thread-synthesize", "N", "running processes are read as they are needed"),
    MOOT(0, "proc-map-timeout", "MS", "a process's maps are read whole"),
    MOOT(0, "show-on-off-events", NULL, "no event switches the others"),
    LACKING('b', "branch-any", NULL, NO_BRANCHES),
    LACKING('j', "branch-filter", "KIND,...", NO_BRANCHES),
    LACKING(0, "branch-history", NULL, NO_BRANCHES),
    LACKING(0, "switch-on", "EVENT", NO_SWITCHING),
    LACKING(0, "switch-off", "EVENT", NO_SWITCHING),
    LACKING('D', "dump-symtab", NULL, "it keeps no table of all symbols. Use 'nm' on the binary."),
    LACKING(0, "sym-annotate", "NAME",
            "its text has no annotation. Press Enter on the function in the browser, or use 'ferv "
            "record' and 'ferv annotate'."),
    LACKING(0, "kallsyms", "FILE",
            "the running kernel's names are always taken from /proc/kallsyms. Use 'ferv record', "
            "and give the file to 'ferv report'."),
    LACKING(0, "stitch-lbr", NULL,
            "the branch stacks of successive samples are not joined, as that is a guess. Use -g, "
            "whose stacks are whole."),
    {0},
};
