#include "cli/rows/record_rows.h"

#define NO_TRACES                                                                                  \
    "ferv records no hardware traces, such as Intel PT. For the latest samples, use --overwrite "  \
    "--switch-output."
#define NO_SCRIPTLETS "ferv compiles no BPF programs as events. Use --filter, or bpftrace."

const struct option record_rows[] = {
    ALWAYS('T', "timestamp", NULL, "record each sample's time"),
    ALWAYS('N', "no-buildid-cache", NULL, "copy no files into a cache: names go in the recording"),
    ALWAYS(0, "buildid-mmap", NULL, "keep each file's build id with its mapping"),
    ALWAYS(0, "no-bpf-event", NULL, "record no details of BPF programs, but for their names"),
    MOOT('B', "no-buildid", NULL, "ferv needs no pass over the file to find build ids"),
    MOOT(0, "aio", "N", "the rings are emptied by a thread that never waits for the disk",
         OPTION_ATTACHED),
    MOOT(0, "threads", "SPEC", "ferv chooses its own threads, and writes one file",
         OPTION_ATTACHED),
    MOOT(0, "affinity", "WHERE", "the scheduler places the thread that empties the rings"),
    MOOT(0, "mmap-flush", "SIZE", "ferv decides when to empty a ring"),
    MOOT(0, "proc-map-timeout", "MS", "a process's mappings are always read to their end"),
    MOOT(0, "num-thread-synthesize", "N", "one thread describes the running processes"),
    MOOT(0, "tail-synthesize", NULL, "each file describes its processes as they were when sampled"),
    MOOT(0, "running-time", NULL, "the members of a :S group are written as samples of their own"),
    MOOT(0, "vmlinux", "FILE", "the kernel's names come from the running kernel"),
    MOOT(0, "off-cpu-thresh", "MS", "--off-cpu keeps the time of every wait, however short"),
    LACKING(0, "setup-filter", "ACTION",
            "ferv filters no samples with BPF. --filter takes conditions on tracepoints."),
    LACKING('S', "snapshot", "OPTIONS", NO_TRACES, OPTION_ATTACHED),
    LACKING(0, "aux-sample", "OPTIONS", NO_TRACES, OPTION_ATTACHED),
    LACKING(0, "clang-path", "FILE", NO_SCRIPTLETS),
    LACKING(0, "clang-opt", "OPTIONS", NO_SCRIPTLETS),
    LACKING(0, "kcore", NULL,
            "ferv makes no copy of the kernel's memory. Leave it out: a recording keeps the names "
            "of the sampled functions."),
    LACKING(0, "all-cgroups", NULL,
            "ferv does not note each sample's cgroup. Record one cgroup at a time with -G."),
    LACKING(0, "debuginfod", "URLS",
            "ferv takes its servers only from the environment. Set DEBUGINFOD_URLS.",
            OPTION_ATTACHED),
    {0},
};
