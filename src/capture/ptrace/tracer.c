#include "capture/ptrace/tracer.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/ptrace/privileges.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

#define MAX_ATTACH_PASSES 8

static void notify(struct tracer *tracer, struct tracee *tracee, enum tracee_event event)
{
    if (tracer->setup.notify)
        tracer->setup.notify(tracer->setup.context, tracee, event);
}

static struct tracee *add_tracee(struct tracer *tracer, i32 tid, enum tracee_event event)
{
    struct proc_status status = {.pid = tid};
    proc_read_status(tid, &status);
    struct tracee *tracee =
        xclone(&(struct tracee){.pid = status.pid, .tid = tid}, sizeof(*tracee));
    idmap_set(&tracer->tracees, (u32)tid, tracee);
    notify(tracer, tracee, event);
    return tracee;
}

static void remove_tracee(struct tracer *tracer, struct tracee *tracee)
{
    idmap_remove(&tracer->tracees, (u32)tracee->tid);
    free(tracee->data);
    free(tracee);
}

void tracer_interrupt(struct tracee *tracee)
{
    tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

static struct error *refusal(i32 tid, int cause)
{
    i64 scope = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    struct error *error = error_new("cannot trace process %d: %s", tid, strerror(cause));
    if (scope > 0)
        return error_remedy(error,
                            "kernel.yama.ptrace_scope is %d. Start the program under ferv, or run "
                            "with CAP_SYS_PTRACE or sudo.",
                            (int)scope);
    return error_remedy(error, "It is another user's, or a debugger has it, or ptrace is forbidden "
                               "here. Run as its owner, or with CAP_SYS_PTRACE.");
}

static struct error *seize(struct tracer *tracer, i32 tid, bool follows)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
                   (tracer->setup.stops_at_syscalls ? 0 : PTRACE_O_TRACEEXIT) |
                   (follows ? PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
    struct proc_status status;
    struct proc_times times;
    if (idmap_get(&tracer->tracees, (u32)tid))
        return NULL;
    if (ptrace(PTRACE_SEIZE, tid, NULL, options) != 0) {
        int cause = errno;
        bool is_moot = !proc_read_status(tid, &status) || status.tracer == gettid() ||
                       !proc_read_times(tid, true, &times) || times.has_ended;
        return is_moot ? NULL : refusal(tid, cause);
    }
    struct tracee *tracee = add_tracee(tracer, tid, TRACEE_FOUND);
    if (tracer->setup.stops_at_syscalls && !target_is_command(tracer->setup.supervisor->target))
        tracer_interrupt(tracee);
    return NULL;
}

static struct error *seize_process(struct tracer *tracer, i32 pid)
{
    i32_vec tids = {0};
    struct error *error = NULL;
    for (size_t pass = 0, before = SIZE_MAX;
         pass < MAX_ATTACH_PASSES && before != tracer->tracees.count; pass++) {
        before = tracer->tracees.count;
        tids.count = 0;
        proc_list_threads(pid, &tids);
        for (size_t i = 0; i < tids.count && !error; i++)
            error = seize(tracer, tids.items[i], true);
    }
    vec_deinit(&tids);
    return error;
}

/* A process that the user did not name is passed over if it is refused, unless all are. */
static struct error *seize_processes(struct tracer *tracer, const struct target *target)
{
    struct error *first = NULL;
    size_t refused = 0;
    vec_each (pid, &target->pids) {
        struct error *error = seize_process(tracer, *pid);
        if (error && target_insists_on(target, *pid))
            return error_first(error, first);
        refused += error != NULL;
        first = error_first(first, error);
    }
    if (first && !target->takes_what_it_can) {
        if (!tracer->tracees.count)
            return first;
        diag_warn(tracer->setup.supervisor->diag, "%zu process%s left out: %s. %s", refused,
                  refused == 1 ? " is" : "es are", first->message, first->remedy);
    }
    error_destroy(first);
    return NULL;
}

struct error *tracer_attach(struct tracer *tracer, const struct tracer_setup *setup)
{
    *tracer = (struct tracer){.setup = *setup};
    const struct target *target = tracer->setup.supervisor->target;
    tracer->setup.supervisor->reaper = tracer_poll;
    tracer->setup.supervisor->reaper_context = tracer;
    if (target_is_command(target))
        return seize(tracer, tracer->setup.supervisor->child, true);
    TRY(seize_processes(tracer, target));
    vec_each (tid, &target->tids)
        TRY(seize(tracer, *tid, false));
    return NULL;
}

void tracer_mute(struct tracer *tracer)
{
    tracer->setup.notify = NULL;
}

void tracer_deinit(struct tracer *tracer)
{
    size_t position = 0;
    for (struct tracee *tracee; (tracee = idmap_next(&tracer->tracees, &position));) {
        free(tracee->data);
        free(tracee);
    }
    idmap_deinit(&tracer->tracees);
}

/* A handler would have cut the call short without ptrace too. */
static void mend_call(const struct tracer *tracer, struct tracee *tracee, int signal)
{
    struct proc_status status;
    mending_restart_failed_call(tracer->setup.arch, tracee->tid);
    if (!tracer->setup.stops_at_syscalls && !tracer->is_settled &&
        (!signal ||
         (proc_read_status(tracee->tid, &status) && !(status.handled_signals & BIT(signal - 1)))))
        mending_begin(&tracee->mending, tracer->setup.arch, tracee->tid);
}

/* Another thread's exec takes over the leader's id. */
static void take_exec(struct tracer *tracer, struct tracee *tracee)
{
    unsigned long former = 0;
    ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &former);
    struct tracee *other = idmap_get(&tracer->tracees, former);
    if (other && other != tracee) {
        notify(tracer, other, TRACEE_ENDED);
        remove_tracee(tracer, other);
    }
    privileges_warn_if_withheld(tracee->tid, tracer->setup.supervisor->diag);
    notify(tracer, tracee, TRACEE_EXECUTED);
}

/* It may be a thread's first stop, with no stop at that call's entry before it. */
static bool comes_within_call(int event)
{
    return event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK ||
           event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_EXEC;
}

static void take_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
    int signal = WSTOPSIG(status), event = status >> 16;
    bool was_interrupted = tracee->is_interrupted, at_syscall = signal == SYSCALL_STOP;
    int passed_on = event || at_syscall ? 0 : signal;
    tracee->is_interrupted = false;
    tracee->in_syscall |= comes_within_call(event);
    tracee->is_listening = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    bool is_cut_again =
        tracee->mending.step && event != PTRACE_EVENT_EXEC &&
        mending_advance(&tracee->mending, tracer->setup.arch, tracee->tid, at_syscall);
    if (at_syscall && tracer->setup.stops_at_syscalls) {
        tracee->in_syscall = !tracee->in_syscall;
        notify(tracer, tracee, TRACEE_AT_SYSCALL);
    } else if (event == PTRACE_EVENT_EXEC) {
        tracee->mending.step = MENDING_NONE;
        take_exec(tracer, tracee);
    } else if (event == PTRACE_EVENT_EXIT) {
        notify(tracer, tracee, TRACEE_EXITING);
    } else if (!tracee->mending.step &&
               (!event || (event == PTRACE_EVENT_STOP && !tracee->is_listening))) {
        if (was_interrupted)
            notify(tracer, tracee, TRACEE_INTERRUPTED);
        if (is_cut_again || !at_syscall)
            mend_call(tracer, tracee, passed_on);
    }
    if (tracee->is_dismissed && !tracee->is_listening) {
        ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)passed_on);
        remove_tracee(tracer, tracee);
        return;
    }
    bool wants_syscalls = tracee->mending.step || (tracer->setup.stops_at_syscalls &&
                                                   tracer->setup.notify && !tracee->skips_syscalls);
    ptrace(tracee->is_listening ? PTRACE_LISTEN
           : wants_syscalls     ? PTRACE_SYSCALL
                                : PTRACE_CONT,
           tracee->tid, NULL, (long)passed_on);
    if (was_interrupted)
        notify(tracer, tracee, TRACEE_RESUMED);
}

void tracer_settle(struct tracer *tracer, u64 until)
{
    tracer->is_settled = true;
    for (bool is_busy = true; is_busy && clock_now() < until;) {
        size_t position = 0;
        is_busy = false;
        for (struct tracee *tracee; (tracee = idmap_next(&tracer->tracees, &position));) {
            if (tracee->mending.step && !tracee->is_interrupted)
                tracer_interrupt(tracee);
            is_busy |= tracee->is_interrupted;
        }
        if (is_busy)
            supervisor_wait(tracer->setup.supervisor, -1, clock_now() + MILLISECOND);
    }
}

void tracer_poll(void *context)
{
    struct tracer *tracer = context;
    struct rusage usage;
    int status;
    /* Busy threads could keep it here for ever, so it leaves a reminder and lets the supervisor
     * look up. */
    for (int left = 256; left; left--) {
        i32 tid = wait4(-1, &status, WNOHANG | WUNTRACED | __WALL, &usage);
        if (tid <= 0)
            return;
        struct tracee *tracee = idmap_get(&tracer->tracees, (u32)tid);
        if (WIFSTOPPED(status)) {
            bool is_traced = tracee || status >> 16; /* else it is a child that was dismissed */
            if (is_traced)
                take_stop(tracer, tracee ? tracee : add_tracee(tracer, tid, TRACEE_STARTED),
                          status);
            if (!is_traced || status >> 16 == PTRACE_EVENT_STOP)
                supervisor_note_suspension(tracer->setup.supervisor, tid, WSTOPSIG(status));
            continue;
        }
        if (tracee) {
            notify(tracer, tracee, TRACEE_ENDED);
            remove_tracee(tracer, tracee);
        }
        supervisor_note_end(tracer->setup.supervisor, tid, status, &usage);
    }
    raise(SIGCHLD);
}
