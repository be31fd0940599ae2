#include "capture/process/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/process/relay.h"

#define CHECK_INTERVAL (20 * MILLISECOND)
#define CHECK_INTERVAL_A_TASK (400 * MICROSECOND)
/* timeout(1) and some shells send one interrupt twice. */
#define REPEAT_WINDOW (50 * MILLISECOND)
#define OWN_EXIT_GRACE (200 * MILLISECOND)
#define EXIT_GRACE (2 * SECOND)
#define EXIT_NOT_RUN 127

/* A failed write is reported, and a child's status is needed whatever ferv inherited. */
static const struct {
    int signal;
    void (*handler)(int);
} dispositions[] = {{SIGPIPE, SIG_IGN}, {SIGXFSZ, SIG_IGN}, {SIGCHLD, SIG_DFL}};

static bool is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void take_signals(struct supervisor *supervisor)
{
    static const int for_commands[] = {SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2};
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGINT);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGCHLD);
    if (!is_ignored(SIGHUP)) /* not under nohup */
        sigaddset(&taken, SIGHUP);
    array_each (signal, for_commands)
        if (supervisor->target->command && !is_ignored(*signal))
            sigaddset(&taken, *signal);
    sigprocmask(SIG_BLOCK, &taken, &supervisor->original_mask);
    supervisor->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    supervisor->taken = taken;
}

void supervisor_keep_sigusr2(struct supervisor *supervisor)
{
    supervisor->keeps_sigusr2 = true;
    sigaddset(&supervisor->taken, SIGUSR2);
    sigprocmask(SIG_BLOCK, &supervisor->taken, NULL);
    signalfd(supervisor->signals, &supervisor->taken, 0);
}

void supervisor_init(struct supervisor *supervisor, const struct target *target,
                     const struct diag *diag)
{
    *supervisor = (struct supervisor){.target = target,
                                      .diag = diag,
                                      .start_pipe = -1,
                                      .failure_pipe = -1,
                                      .check_interval = CHECK_INTERVAL};
    for (size_t i = 0; i < ARRAY_SIZE(dispositions); i++)
        sigaction(dispositions[i].signal,
                  &(struct sigaction){.sa_handler = dispositions[i].handler},
                  &supervisor->original_actions[i]);
    take_signals(supervisor);

    struct rlimit *files = &supervisor->original_file_limit;
    getrlimit(RLIMIT_NOFILE, files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files->rlim_max, files->rlim_max});
}

static void restore_signals(const struct supervisor *supervisor)
{
    for (size_t i = 0; i < ARRAY_SIZE(dispositions); i++)
        sigaction(dispositions[i].signal, &supervisor->original_actions[i], NULL);
    sigprocmask(SIG_SETMASK, &supervisor->original_mask, NULL);
}

static _Noreturn void run_child(const struct supervisor *supervisor, const char *program, int start,
                                int failure)
{
    char go;
    restore_signals(supervisor);
    setrlimit(RLIMIT_NOFILE, &supervisor->original_file_limit);
    if (TEMP_FAILURE_RETRY(read(start, &go, 1)) == 1) {
        execvp(program, supervisor->target->command);
        int cause = errno;
        file_write_all(failure, &cause, sizeof(cause));
    }
    _exit(EXIT_NOT_RUN);
}

struct error *supervisor_fork(struct supervisor *supervisor, bool keep_stdout)
{
    int start[2], failure[2];
    if (!supervisor->target->command)
        return NULL;
    if (pipe2(start, O_CLOEXEC) != 0 || pipe2(failure, O_CLOEXEC) != 0)
        return error_new("cannot create a pipe: %s", strerror(errno));
    /* Done beforehand, so that a trace starts with one exec and not with the search for it. */
    AUTO_FREE char *program = path_find_program(supervisor->target->command[0]);
    supervisor->original_modes = terminal_modes_save();
    pid_t child = fork();
    if (child == 0) {
        close(start[1]);
        if (keep_stdout)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        run_child(supervisor, program, start[0], failure[1]);
    }
    int cause = errno;
    close(start[0]);
    close(failure[1]);
    supervisor->start_pipe = start[1];
    supervisor->failure_pipe = failure[0];
    supervisor->child = MAX(child, 0);
    return child < 0 ? error_new("cannot start a process: %s", strerror(cause)) : NULL;
}

static struct error *cannot_run(const char *name, int cause)
{
    if (cause != ENOENT)
        return error_remedy(
            error_create(ERROR_COMMAND_NOT_RUNNABLE, "cannot run %s: %s", name, strerror(cause)),
            "Check that it is a program, and that you may execute it.");
    struct error *error = error_create(ERROR_COMMAND_NOT_FOUND, "%s: command not found", name);
    if (!strchr(name, '/') && access(name, X_OK) == 0)
        return error_remedy(error, "To run the one in this folder, type ./%s.", name);
    return error_remedy(error, "Check the spelling, or give the program's whole path.");
}

static void stop(struct supervisor *supervisor, enum stop_reason reason)
{
    if (supervisor->reason != STOP_NOT_YET)
        return;
    supervisor->reason = reason;
    supervisor->stop_time = clock_now();
}

/* Adopted orphans are the command's too, and it is not for a tracer to say which those were. */
static void read_usage_of_family(struct supervisor *supervisor)
{
    struct rusage *usage = &supervisor->usage;
    const struct rusage *before = &supervisor->usage_before;
    getrusage(RUSAGE_CHILDREN, usage);
    timersub(&usage->ru_utime, &before->ru_utime, &usage->ru_utime);
    timersub(&usage->ru_stime, &before->ru_stime, &usage->ru_stime);
    usage->ru_minflt -= before->ru_minflt;
    usage->ru_majflt -= before->ru_majflt;
    usage->ru_nvcsw -= before->ru_nvcsw;
    usage->ru_nivcsw -= before->ru_nivcsw;
}

void supervisor_note_end(struct supervisor *supervisor, i32 pid, int status,
                         const struct rusage *usage)
{
    if (pid != supervisor->child)
        return;
    supervisor->child = 0;
    supervisor->wait_status = status;
    supervisor->usage = *usage;
    supervisor->has_status = true;
    if (WIFSIGNALED(status))
        terminal_modes_restore(supervisor->original_modes);
    stop(supervisor, STOP_COMMAND_ENDED);
}

/* A SIGSTOP that is no answer to Ctrl-Z, nor a shell's own, comes from someone who will continue
 * just the command. */
void supervisor_note_suspension(struct supervisor *supervisor, i32 pid, int signal)
{
    if (pid != supervisor->child ||
        !(signal == SIGTSTP || (signal == SIGSTOP && (supervisor->was_asked_to_suspend ||
                                                      relay_has_taken_terminal(pid)))))
        return;
    supervisor->was_asked_to_suspend = false;
    relay_suspend(pid);
}

static void wait_for_children(struct supervisor *supervisor)
{
    struct rusage usage;
    int status;
    while (supervisor->child || supervisor->family.adopts) {
        i32 pid = wait4(supervisor->family.adopts ? -1 : supervisor->child, &status,
                        WNOHANG | WUNTRACED, &usage);
        if (pid <= 0)
            return;
        if (WIFSTOPPED(status))
            supervisor_note_suspension(supervisor, pid, WSTOPSIG(status));
        else
            supervisor_note_end(supervisor, pid, status, &usage);
    }
}

static void reap(struct supervisor *supervisor)
{
    if (supervisor->reaper)
        supervisor->reaper(supervisor->reaper_context);
    else
        wait_for_children(supervisor);
    if (supervisor->family.adopts && supervisor->has_status)
        read_usage_of_family(supervisor);
}

/* A script's background job ignores SIGINT, and so would its command: `kill -INT $!` is for us. */
static bool is_for_command(const struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    bool asks_to_stop = signal == SIGTERM || signal == SIGINT;
    if (!supervisor->child || supervisor->start_pipe >= 0 || (supervisor->reason && asks_to_stop))
        return false;
    return !(signal == SIGTERM || is_ignored(signal)) || info->ssi_code == SI_KERNEL ||
           relay_was_shared(info, supervisor->child);
}

static void give_to_command(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    supervisor->was_asked_to_suspend |= signal == SIGTSTP;
    if (!relay_was_shared(info, supervisor->child))
        relay_pass_on(signal, supervisor->child);
}

static void take_for_ourselves(struct supervisor *supervisor, int signal)
{
    if (signal == SIGTSTP) {
        relay_suspend(0);
    } else if (signal == SIGUSR1 || signal == SIGUSR2) {
        return;
    } else if (supervisor->reason == STOP_NOT_YET) {
        supervisor->stop_signal = signal;
        stop(supervisor, STOP_SIGNAL);
    } else if (clock_now() - supervisor->stop_time > REPEAT_WINDOW && signal != SIGHUP) {
        supervisor->impatient = true;
    }
}

static void read_signals(struct supervisor *supervisor)
{
    bool has_child_news = false;
    for (struct signalfd_siginfo info; read(supervisor->signals, &info, sizeof(info)) > 0;) {
        int signal = (int)info.ssi_signo;
        supervisor->was_interrupted |=
            signal == SIGINT || signal == SIGQUIT || signal == SIGTERM || signal == SIGHUP;
        if (signal == SIGCHLD)
            has_child_news = true;
        else if (signal == SIGUSR2 && supervisor->keeps_sigusr2)
            supervisor->has_sigusr2 = true;
        else if (is_for_command(supervisor, &info))
            give_to_command(supervisor, &info);
        else
            take_for_ourselves(supervisor, signal);
    }
    if (has_child_news)
        reap(supervisor);
}

struct error *supervisor_start(struct supervisor *supervisor, u64 duration)
{
    /* Only when it will have to end them, as a process can tell who its parent is. */
    if (duration && supervisor->child)
        family_adopt_orphans(&supervisor->family, supervisor->child);
    vec_each (omission, &supervisor->target->omissions)
        diag_warn(supervisor->diag, "%s", *omission);
    task_watch_init(&supervisor->watch, supervisor->target);
    supervisor->start_time = clock_now();
    supervisor->deadline = duration ? supervisor->start_time + duration : UINT64_MAX;
    supervisor->next_check = supervisor->watch.tasks.count ? 0 : UINT64_MAX;
    if (!supervisor->child)
        return NULL;
    int cause;
    getrusage(RUSAGE_CHILDREN, &supervisor->usage_before);
    read_signals(supervisor); /* those from before the fork have not reached the command */
    file_write_all(supervisor->start_pipe, "", 1);
    fd_close(&supervisor->start_pipe);
    /* A successful exec closes the pipe. A traced command stops on its way there. */
    while (supervisor->reaper &&
           poll(&(struct pollfd){supervisor->failure_pipe, POLLIN, 0}, 1, 1) == 0)
        reap(supervisor);
    if (TEMP_FAILURE_RETRY(read(supervisor->failure_pipe, &cause, sizeof(cause))) == sizeof(cause))
        return cannot_run(supervisor->target->command[0], cause);
    return NULL;
}

static void check_tasks(struct supervisor *supervisor, u64 now)
{
    if (!task_watch_look(&supervisor->watch))
        stop(supervisor, STOP_TARGET_ENDED);
    if (supervisor->reason)
        task_watch_add_newcomers(&supervisor->watch);
    /* Summing the times of many threads is slow, so a slow check is made less often. */
    u64 spent = clock_now() - now, pause = MIN(500 * spent, 10 * CHECK_INTERVAL);
    pause = MAX(pause, supervisor->watch.tasks.count * CHECK_INTERVAL_A_TASK);
    supervisor->next_check = now + MAX(pause, supervisor->check_interval);
}

/* Returns whether a signal is waiting. */
static bool sleep_until(const struct supervisor *supervisor, int fd, int other_fd, u64 until)
{
    struct pollfd fds[] = {
        {supervisor->signals, POLLIN, 0}, {fd, POLLIN, 0}, {other_fd, POLLIN, 0}};
    u64 now = clock_now();
    struct timespec timeout = ns_to_timespec(until > now ? until - now : 0);
    return ppoll(fds, ARRAY_SIZE(fds), until == UINT64_MAX ? NULL : &timeout, NULL) > 0 &&
           fds[0].revents;
}

void supervisor_wait_for_either(struct supervisor *supervisor, int fd, int other_fd, u64 until)
{
    u64 own = MIN(supervisor->deadline, supervisor->next_check);
    if (sleep_until(supervisor, fd, other_fd, MIN(until, own)))
        read_signals(supervisor);
    u64 now = clock_now();
    if (now >= supervisor->deadline)
        stop(supervisor, STOP_TIME_UP);
    if (supervisor->watch.tasks.count && (now >= supervisor->next_check || supervisor->reason))
        check_tasks(supervisor, now);
}

static void wait_for_command(struct supervisor *supervisor, u64 until)
{
    while (supervisor->child && !supervisor->impatient && clock_now() < until)
        if (sleep_until(supervisor, -1, -1, until))
            read_signals(supervisor);
}

static void end_family(struct supervisor *supervisor, bool tells_all, u64 until)
{
    struct family *family = &supervisor->family;
    for (u64 pause = MILLISECOND;
         family->members.count && !supervisor->impatient && clock_now() < until;
         pause = MIN(2 * pause, 5 * CHECK_INTERVAL)) {
        family_tell_to_end(family, tells_all);
        tells_all = false; /* what starts from now on is part of the cleaning up */
        if (sleep_until(supervisor, -1, -1, MIN(until, clock_now() + pause)))
            read_signals(supervisor);
        family_look(family, supervisor->child);
    }
}

static void warn_of_survivors(const struct supervisor *supervisor)
{
    const struct family *family = &supervisor->family;
    i32 pid = family->members.items[0].pid;
    AUTO_FREE char *name = file_read_text("/proc/%d/comm", pid);
    AUTO_FREE char *others =
        xasprintf(", with %zu more of the command's", family->members.count - 1);
    diag_warn(supervisor->diag, "process %d (%s) has not ended on SIGTERM, and is left running%s",
              pid, name ? name : "?", family->members.count > 1 ? others : "");
}

void supervisor_end_command(struct supervisor *supervisor)
{
    struct family *family = &supervisor->family;
    u64 grace = target_is_command(supervisor->target) ? EXIT_GRACE : OWN_EXIT_GRACE;
    if (!supervisor->child || supervisor->reason == STOP_NOT_YET)
        return;
    family_adopt_orphans(family, supervisor->child);
    family_look(family, supervisor->child);
    if (supervisor->stop_signal && supervisor->stop_signal != SIGTERM) {
        relay_pass_on(supervisor->stop_signal, supervisor->child);
        wait_for_command(supervisor, clock_now() + grace);
        family_look(family, supervisor->child);
    }
    supervisor->ended_by_us = supervisor->child && supervisor->stop_signal != SIGTERM;
    end_family(supervisor, false, clock_now() + EXIT_GRACE);
    end_family(supervisor, true, clock_now() + EXIT_GRACE);
    if (family->members.count)
        warn_of_survivors(supervisor);
    else
        wait_for_command(supervisor, clock_now() + EXIT_GRACE);
    reap(supervisor);
    supervisor->ended_by_us |= supervisor->child != 0;
}

bool supervisor_is_impatient(struct supervisor *supervisor)
{
    read_signals(supervisor);
    return supervisor->impatient;
}

static u64 timeval_to_ns(struct timeval time)
{
    return (u64)time.tv_sec * SECOND + (u64)time.tv_usec * MICROSECOND;
}

bool supervisor_cpu_time(const struct supervisor *supervisor, u64 *user, u64 *kernel)
{
    if (!target_is_command(supervisor->target)) {
        struct proc_usage usage = task_watch_usage(&supervisor->watch);
        *user = usage.of[FIGURE_USER_TIME];
        *kernel = usage.of[FIGURE_KERNEL_TIME];
        return supervisor->watch.tasks.count != 0;
    }
    *user = timeval_to_ns(supervisor->usage.ru_utime);
    *kernel = timeval_to_ns(supervisor->usage.ru_stime);
    return supervisor->has_status;
}

int supervisor_exit_code(const struct supervisor *supervisor)
{
    int status = supervisor->wait_status;
    if (!supervisor->has_status || supervisor->ended_by_us)
        return 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void supervisor_deinit(struct supervisor *supervisor)
{
    fd_close(&supervisor->start_pipe);
    fd_close(&supervisor->failure_pipe);
    if (!supervisor->ended_by_us) {
        while (supervisor->child && supervisor->reason == STOP_NOT_YET)
            supervisor_wait(supervisor, -1, UINT64_MAX);
        supervisor_end_command(supervisor);
    }
    read_signals(supervisor);
    fd_close(&supervisor->signals);
    restore_signals(supervisor);
    free(supervisor->original_modes);
    family_deinit(&supervisor->family);
    task_watch_deinit(&supervisor->watch);
}
