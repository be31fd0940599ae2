/*
 * Holds a command's processes when they have loaded code, before any of it runs, so that probes
 * can be set in time. It stops them at system calls, and changes nothing in them: if ferv is killed
 * they just run on. A process is let go for good as soon as it is of no more interest.
 */
#pragma once

#include "capture/ptrace/tracer.h"

/* After so many system calls of one thread, its libraries are no longer waited for. */
#define MOST_WATCHED_CALLS 20000

enum load_interest {
    INTEREST_NONE,
    INTEREST_PROGRAMS,  /* that it or its children run, with the libraries that those need */
    INTEREST_LIBRARIES, /* also those that it loads later */
};

struct load_watch_setup {
    const struct arch *arch;
    struct supervisor *supervisor;
    /* The process has new code, and waits until this returns. */
    void (*take_load)(void *context, i32 pid);
    enum load_interest (*interest)(void *context, i32 pid);
    void *context;
};

/* A zeroed one watches nothing. */
struct load_watch {
    struct load_watch_setup setup;
    struct tracer tracer;
};

/* The supervisor holds its command before the exec. The watch must stay where it is. */
struct error *load_watch_start(struct load_watch *watch,
                               const struct load_watch_setup *setup) MUST_CHECK;
/* The supervisor must have finished with the command. */
void load_watch_deinit(struct load_watch *watch);

/* Whether the thread will be held for a new program; and also for a library. */
bool load_watch_has(const struct load_watch *watch, i32 tid);
bool load_watch_steps(const struct load_watch *watch, i32 tid);
