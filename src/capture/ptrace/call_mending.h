/*
 * A ptrace stop looks like a signal to a system call that is under way: epoll_wait fails with
 * EINTR, and a large write comes back short. These put that right, on x86-64 only: by the time of
 * the stop, ARM64 has lost the call's first argument.
 */
#pragma once

#include "capture/process/thread_state.h"

enum mending_step {
    MENDING_NONE,
    MENDING_REWOUND, /* the thread is about to ask for the rest */
    MENDING_ENTERED,
};

/* A zeroed one is idle. */
struct mending {
    enum mending_step step;
    struct register_words original;
};

/* For a thread in a stop on its way out of the kernel. */
void mending_restart_failed_call(const struct arch *arch, i32 tid);
/* If that thread's transfer was cut short, has it ask for the rest. It must then be resumed with
 * PTRACE_SYSCALL. */
void mending_begin(struct mending *mending, const struct arch *arch, i32 tid);
/* At each stop until it is idle again. By then the thread seems to have made one call.
 * Returns whether the rest may have been cut short too. */
bool mending_advance(struct mending *mending, const struct arch *arch, i32 tid,
                     bool is_syscall_stop);
