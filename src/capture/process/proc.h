/* What /proc says about a process. Each function fails quietly if the process has gone. */
#pragma once

#include "base/vec.h"
#include "event/record.h"

/* What follows the path of a file that has been unlinked. */
#define PROC_DELETED " (deleted)"

struct proc_status {
    i32 pid; /* of the process, when asked about a thread */
    i32 parent, inner_pid, inner_tid, tracer;
    u32 uid, file_uid; /* the real one, and the owner of the files that it makes */
    u64 capabilities, handled_signals;
    u64 switches; /* of the one thread */
    bool has_seccomp_filter;
};

/* With id 0, ferv's own. */
bool proc_read_status(i32 id, struct proc_status *status);

/* An entry of the vector that its exec gave it, or 0. */
u64 proc_read_auxiliary(i32 id, u64 type);

/* Whether /proc was mounted for another pid namespace, so that its ids mean other processes. */
bool proc_is_foreign(void);

enum proc_figure {
    FIGURE_USER_TIME,
    FIGURE_KERNEL_TIME,
    FIGURE_MINOR_FAULTS,
    FIGURE_MAJOR_FAULTS,
    FIGURE_COUNT,
};

struct proc_usage {
    u64 of[FIGURE_COUNT];
};

struct proc_times {
    u64 user, kernel;              /* with those of the children that a process has waited for */
    struct proc_usage usage;       /* the same, and the faults */
    struct proc_usage of_children; /* their part of it */
    u64 start;                     /* on the boot clock */
    i32 parent;
    char comm[16];
    bool has_ended, is_exiting, is_runnable;
};

/* Of one thread if `is_thread`, else of the whole process. */
bool proc_read_times(i32 id, bool is_thread, struct proc_times *times);

/* A thread's times in nanoseconds, as of when it last left or took a CPU. */
struct proc_schedule {
    u64 ran, was_ready;
    u64 turns; /* 0 where the kernel keeps no such figures, and `ran` is then coarse */
};

bool proc_read_schedule(i32 tid, struct proc_schedule *schedule);

bool proc_list_threads(i32 pid, i32_vec *tids);
/* A thread through which the process's memory can be reached: its first may have ended. */
i32 proc_live_thread(i32 pid);
void proc_list_processes(i32_vec *pids);

struct proc_entry {
    i32 pid;
    struct proc_times times;
};

typedef VEC(struct proc_entry) proc_entry_list;

/* The processes that have not ended, in order of their ids. */
void proc_list_living(proc_entry_list *processes);
/* Its arguments with spaces between them: empty for a kernel thread. The caller frees. */
char *proc_read_command_line(i32 pid);

/* Reads /proc/PID/maps a line at a time. After proc_maps_open(), the caller frees `text`. */
struct proc_maps {
    char *text, *rest;
};

bool proc_maps_open(struct proc_maps *maps, i32 pid);
/* The path is as the kernel would give it in an mmap record, and points into `text`. */
bool proc_maps_next(struct proc_maps *maps, struct record_mmap *map);
