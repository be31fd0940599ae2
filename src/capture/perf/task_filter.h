/* Tells the records of an attached target from second copies of them, and from other tasks'. */
#pragma once

#include "base/idmap.h"
#include "capture/process/target.h"
#include "event/record.h"

struct doubled_thread {
    i32 pid, tid;
};

/* A zeroed one keeps every record. */
struct task_filter {
    u32 events, cpu_limit;      /* above the number of any; 0 unless records may be repeated */
    struct idmap first_sources; /* for each thread, the id that each event and CPU first gave */
    struct idmap attached;
    VEC(struct doubled_thread) doubled; /* those that have two copies of the events */

    const struct target *target; /* NULL unless other tasks' records arrive */
    struct idmap followed;       /* the processes of -p, and those that they have started */
    struct idmap ended;          /* their threads that have exited, which run on for a while */
    i32_vec processes;           /* those of -p and -t */
};

/* For events on each thread, which one that starts meanwhile may both inherit and be given. */
void task_filter_init_for_threads(struct task_filter *filter, u32 events, u32 cpu_limit);
/* Returns false if it has been attached to before. */
bool task_filter_add_thread(struct task_filter *filter, i32 tid);
/* For events on whole CPUs. The target must outlive it. */
void task_filter_init_for_cpus(struct task_filter *filter, const struct target *target);
void task_filter_deinit(struct task_filter *filter);

/* Show it every record, in time order. */
bool task_filter_keeps(struct task_filter *filter, const struct record *record);
