#include "cli/rows/trace_rows.h"

#define USE_SCRIPT "Use 'ferv record' and 'ferv script'"

const struct option trace_rows[] = {
    ALWAYS(0, "sort-events", NULL, "lines come in the order of time"),
    MOOT(0, "bpf-summary", NULL, "where BPF can be used, the kernel keeps the totals of -s"),
    LACKING(0, "force-btf", NULL,
            "ferv prints a structure as its address. Leave it out, or use strace."),
    MOOT(0, "proc-map-timeout", "MS", "a process's maps are read whole"),
    LACKING(0, "kernel-syscall-graph", NULL,
            "a call's stack ends where it enters the kernel. Use 'ferv record -g -e "
            "raw_syscalls:sys_exit'."),
    LACKING(0, "map-dump", "MAP", "ferv loads no BPF program of yours. Use 'bpftool map dump'."),
    LACKING(0, "print-sample", NULL,
            "calls are not read as samples. Use 'ferv trace record' and 'ferv script -D'."),
    LACKING(
        0, "sched", NULL,
        "trace does not add up running time. Use 'ferv sched record' and 'ferv sched latency'."),
    LACKING(0, "switch-on", "EVENT", "no event turns trace on. " USE_SCRIPT " with this option."),
    LACKING(0, "switch-off", "EVENT", "no event turns trace off. " USE_SCRIPT " with this option."),
    LACKING(0, "show-on-off-events", NULL,
            "no event turns trace on or off. " USE_SCRIPT " with this option."),
    LACKING(0, "tool_stats", NULL, "ferv does not count how it found each path. Leave it out."),
    {0},
};
