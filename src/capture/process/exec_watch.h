/*
 * Finds the programs that the kernel will not let a profiler follow. At the exec of one that gains
 * privileges or cannot be read, it closes the process's events and writes an exit record, and the
 * process lives on. A short one may be gone before it is looked for, so a command is watched from
 * its start.
 */
#pragma once

#include "event/record.h"
#include "machine/books/books.h"

struct watched_program {
    i32 pid;
    char comm[16];
    u64 birth;            /* on the boot clock; 0 until it has been seen */
    u64 start, end;       /* `end` is when it was last seen */
    u64 first_time, time; /* its CPU time at those */
    bool has_ended;
};

/* A zeroed one is empty. */
struct exec_watch {
    VEC(struct watched_program) programs;
    u64 next_look;
};

/* The command is about to exec `path`, which is under suspicion until its record comes. */
void exec_watch_expect(struct exec_watch *watch, i32 pid, const char *path, u64 time);
/* Show it the records as they come. */
void exec_watch_add(struct exec_watch *watch, const struct record *record);
/* Call it often: it looks at those that still run, when that is due. */
void exec_watch_work(struct exec_watch *watch, u64 now);
/* Adds a gap for what each has done since the last call. */
void exec_watch_report(struct exec_watch *watch, u64 now, struct books *books);
void exec_watch_deinit(struct exec_watch *watch);
