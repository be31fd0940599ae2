/* What the tasks of an attached target have used since a moment, from /proc. */
#pragma once

#include "base/table.h"
#include "capture/process/proc.h"
#include "capture/process/target.h"

struct watched_task {
    i32 key; /* its id, negated for a thread */
    bool is_named;
    bool is_gone; /* not even a zombie is left */
    struct proc_times first, last;
};

struct task_watch {
    TABLE(struct watched_task) tasks;
    TABLE(struct { i32 key; }) elders; /* all the processes that there were at the start */
};

/* For a target that is not attached, it has no tasks. */
void task_watch_init(struct task_watch *watch, const struct target *target);
void task_watch_deinit(struct task_watch *watch);

/* Do it as the run goes, as the figures vanish with a task. Returns whether a named one lives. */
bool task_watch_look(struct task_watch *watch);
/* Adds the living processes that the tasks have started meanwhile. It lists all of /proc. */
void task_watch_add_newcomers(struct task_watch *watch);
/* The sum over the tasks, as of the last look. */
struct proc_usage task_watch_usage(const struct task_watch *watch);
