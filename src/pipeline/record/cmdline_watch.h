/*
 * Learns from /proc what the processes in a stream of records call themselves, and gives a sink
 * RECORD_CMDLINEs. Those are dated back to when a line began to hold, and a later one of the same
 * process and time takes an earlier one's place.
 */
#pragma once

#include "machine/machine.h"
#include "pipeline/live/run_loop.h"

struct cmdline_watch_setup {
    const struct machine *machine; /* it has applied each record before the watch gets that */
    struct record_sink sink;
    struct clock clock;
    const char *proc; /* where that is mounted */
};

struct cmdline_watch {
    struct cmdline_watch_setup setup;
    struct idmap programs; /* by pid */
    i32_vec young;         /* the pids of those that may be about to take a title */
    size_t sweep_position;
    double looks_left;
    u64 ration_time;
    buffer raw;
    bool is_stopped;
};

/* It must stay where it is. A zeroed watch may be stopped and deinitialised. */
void cmdline_watch_init(struct cmdline_watch *watch, const struct cmdline_watch_setup *setup);
void cmdline_watch_deinit(struct cmdline_watch *watch);

void cmdline_watch_add(struct cmdline_watch *watch, const struct record *record);
/* Without these chores, a process is looked at again only when it is sampled. */
void cmdline_watch_schedule(struct cmdline_watch *watch, struct run_loop *loop);
/* Before the source stops: no record would tell of an exec after that. */
void cmdline_watch_stop(struct cmdline_watch *watch);
