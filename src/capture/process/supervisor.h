/*
 * Runs the command, if there is one, and decides when a measurement is over. While it exists it
 * takes over the process's signals, so create it before any thread.
 *
 * While a command runs, signals are its business: they are passed on, and the measurement lasts
 * until it ends. Only SIGTERM is for ferv itself, and SIGINT where the command was born deaf to it.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/diag.h"
#include "capture/process/family.h"
#include "capture/process/proc.h"
#include "capture/process/target.h"
#include "capture/process/task_watch.h"

enum stop_reason {
    STOP_NOT_YET,
    STOP_COMMAND_ENDED,
    STOP_TARGET_ENDED,
    STOP_TIME_UP,
    STOP_SIGNAL,
};

struct supervisor {
    const struct target *target;
    const struct diag *diag;
    int signals;
    sigset_t taken, original_mask;
    struct sigaction original_actions[3];
    struct rlimit original_file_limit;
    struct termios *original_modes;

    i32 child; /* 0 before the fork, and once it has been waited for */
    int start_pipe, failure_pipe;
    struct family family;
    bool ended_by_us;
    bool was_asked_to_suspend; /* by Ctrl-Z, and it has not yet */
    bool has_status;
    int wait_status;
    struct rusage usage;        /* with that of the orphans that ferv has waited for */
    struct rusage usage_before; /* of ferv's earlier children */
    /* A tracer must do all the waiting, and then calls supervisor_note_*(). May be NULL. */
    void (*reaper)(void *context);
    void *reaper_context;

    struct task_watch watch;
    u64 check_interval; /* of that; it may be lengthened at any time */
    u64 start_time, stop_time, deadline, next_check;
    enum stop_reason reason;
    int stop_signal;
    bool was_interrupted;            /* whatever the command made of it */
    bool keeps_sigusr2, has_sigusr2; /* whoever asks for that clears the second */
    bool impatient;                  /* another signal came after the measurement had stopped */
};

/* Also raises the limit on open files, for ferv but not for the command. */
void supervisor_init(struct supervisor *supervisor, const struct target *target,
                     const struct diag *diag);
/* Waits for a command that is still running; one that was never started just ends. */
void supervisor_deinit(struct supervisor *supervisor);

/* SIGUSR2 is then for ferv, and sets `has_sigusr2`. Call it before any thread is started. */
void supervisor_keep_sigusr2(struct supervisor *supervisor);

/* Forks the command and holds it before exec. With `keep_stdout` its output goes to stderr. */
struct error *supervisor_fork(struct supervisor *supervisor, bool keep_stdout) MUST_CHECK;
/* Lets it go, warns of what the target omits, and starts the clock. `duration` is 0 for none. */
struct error *supervisor_start(struct supervisor *supervisor, u64 duration) MUST_CHECK;

/* Sleeps until a descriptor is readable, `until` has come, or there is a reason to stop. */
void supervisor_wait_for_either(struct supervisor *supervisor, int fd, int other_fd, u64 until);

/* Any descriptor may be -1. */
static inline void supervisor_wait(struct supervisor *supervisor, int fd, u64 until)
{
    supervisor_wait_for_either(supervisor, fd, -1, until);
}

/* The next wait ends the measurement, as if its time were up. */
static inline void supervisor_cut_short(struct supervisor *supervisor)
{
    supervisor->deadline = 0;
}

void supervisor_note_end(struct supervisor *supervisor, i32 pid, int status,
                         const struct rusage *usage);
void supervisor_note_suspension(struct supervisor *supervisor, i32 pid, int signal);
/*
 * Ends a command that outlived the measurement, with all that it started, and gives them a moment
 * to clean up. A measurement that merely failed has no reason to stop, and ends nothing.
 */
void supervisor_end_command(struct supervisor *supervisor);
/* Whether the user has interrupted again since the stop. */
bool supervisor_is_impatient(struct supervisor *supervisor);

/* The target's CPU time during the measurement, if that can be known. */
bool supervisor_cpu_time(const struct supervisor *supervisor, u64 *user, u64 *kernel);
/* As a shell would give it: the command's, or 0 if ferv ended it or there was none. */
int supervisor_exit_code(const struct supervisor *supervisor);
