#include "cli/rows/family_rows.h"

#define FILTER_JSON "Filter the rows of --json."
#define NO_STACKS "its turns have no stacks. 'ferv record --off-cpu' records where threads wait."

const struct option sched_latency_rows[] = {
    ALWAYS('p', "pids", NULL, "each thread has a row"),
    LACKING('C', "CPU", "N", "a thread's row is of all CPUs. Record with -C."),
    LACKING('s', "sort", "KEY,...", "its rows have one order. Sort those of --json."),
    {0},
};

const struct option sched_timehist_rows[] = {
    MOOT('k', "vmlinux", "FILE", "no function is named"),
    MOOT(0, "kallsyms", "FILE", "the same"),
    MOOT(0, "symfs", "FOLDER", "the same"),
    LACKING('g', "call-graph", NULL, NO_STACKS),
    LACKING(0, "max-stack", "N", NO_STACKS),
    LACKING('C', "cpu", "LIST", "it lists the turns on every CPU. " FILTER_JSON),
    LACKING(0, "time", "START,STOP", "it lists the whole recording. " FILTER_JSON),
    LACKING('I', "idle-hist", NULL, "it follows threads, and not idle CPUs. Use 'ferv script'."),
    LACKING('M', "migrations", NULL,
            "it has no line for a move between CPUs. Record -e sched:sched_migrate_task, and use "
            "'ferv script'."),
    LACKING('n', "next", NULL, "it does not say who ran next. 'ferv script' shows each switch."),
    LACKING(0, "state", NULL, "it has no such column. 'ferv script' shows each switch's state."),
    LACKING('V', "cpu-visual", NULL, "it draws no CPUs. Each line has its CPU's number."),
    LACKING('s', "summary", NULL, "it prints only the turns. 'ferv sched latency' sums them up."),
    LACKING('S', "with-summary", NULL,
            "it prints only the turns. 'ferv sched latency' sums them up."),
    {0},
};

const struct option lock_table_rows[] = {
    LACKING('F', "field", "NAME,...", "its tables have fixed columns. Take some from --json."),
    LACKING(0, "threads", NULL,
            "its rows are locks and their callers. For each thread's waits, use 'ferv report -e "
            "offcpu-time --sort tid,symbol'."),
    {0},
};

const struct option lock_report_rows[] = {
    LACKING('t', NULL, NULL,
            "its rows are locks and their callers. For each thread's waits, use 'ferv report -e "
            "offcpu-time --sort tid,symbol'."),
    LACKING('c', "combine-locks", NULL,
            "it knows no classes of locks. Its table of callers adds up their locks."),
    {0},
};

const struct option lock_contention_rows[] = {
    MOOT('b', "use-bpf", NULL, "it always measures live, with BPF or without"),
    MOOT(0, "map-nr-entries", "N", "its tables grow as needed"),
    MOOT(0, "max-stack", "N", "whole stacks are searched for the caller"),
    LACKING(0, "stack-skip", "N",
            "it finds a lock's caller by name, and not by depth. 'ferv lock record' and 'ferv "
            "report -g' show whole stacks."),
    {0},
};

const struct option mem_report_rows[] = {
    LACKING('D', "dump-raw-samples", NULL,
            "it prints only tables. Use 'ferv script -F tid,ip,addr,weight,data_src,sym'."),
    LACKING('x', "field-separator", "TEXT", "its tables have no such form. Use --json."),
    LACKING('t', "type", "KIND", "it reads every event. Choose loads or stores with -e."),
    LACKING('U', "hide-unresolved", NULL, "it shows code with no name too. " FILTER_JSON),
    LACKING('p', "phys-data", NULL, "its tables are by virtual address. Use 'ferv script'."),
    LACKING(0, "data-page-size", NULL, "its tables have no page sizes. Use 'ferv script'."),
    {0},
};
