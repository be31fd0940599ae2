/*
 * Follows threads with ptrace, through clones, forks and execs, and leaves their signals and job
 * control as they were. It never stops a thread to detach, as that would interrupt blocked calls:
 * the kernel lets the threads go when ferv exits or is killed. Use it from the thread that has the
 * supervisor.
 */
#pragma once

#include "base/idmap.h"
#include "capture/process/supervisor.h"
#include "capture/process/thread_state.h"
#include "capture/ptrace/call_mending.h"

struct tracee {
    i32 pid, tid;
    bool in_syscall;
    bool is_interrupted; /* asked to stop, and not yet seen to */
    bool is_listening;   /* stopped by job control */
    bool skips_syscalls; /* the client may set these two, for when the thread next goes on */
    bool is_dismissed;
    struct mending mending;
    void *data; /* the client's; freed with the tracee */
};

enum tracee_event {
    TRACEE_FOUND,   /* it was running before, and is not stopped now */
    TRACEE_STARTED, /* a new thread or process */
    TRACEE_EXECUTED,
    TRACEE_AT_SYSCALL, /* going in if `in_syscall`, else coming out */
    TRACEE_INTERRUPTED,
    TRACEE_RESUMED, /* after an interrupt */
    TRACEE_EXITING,
    TRACEE_ENDED,
};

struct tracer_setup {
    const struct arch *arch;
    struct supervisor *supervisor;
    bool stops_at_syscalls;
    void (*notify)(void *context, struct tracee *tracee, enum tracee_event event);
    void *context;
};

struct tracer {
    struct tracer_setup setup;
    struct idmap tracees;
    bool is_settled;
};

/*
 * Takes hold of the supervisor's target: its command, held before exec, or running threads. The
 * tracer must stay where it is. Deinit it also after a failure.
 */
struct error *tracer_attach(struct tracer *tracer, const struct tracer_setup *setup) MUST_CHECK;
/* There are no notifications after this, and no more stops at system calls. */
void tracer_mute(struct tracer *tracer);
/* The supervisor must have finished with the command. */
void tracer_deinit(struct tracer *tracer);

void tracer_interrupt(struct tracee *tracee);
/* Waits until no thread needs its tracer any more, or `until`. Call it before ferv may exit. */
void tracer_settle(struct tracer *tracer, u64 until);
/* Deals with every thread that has stopped. The supervisor calls it on each SIGCHLD. */
void tracer_poll(void *context);
