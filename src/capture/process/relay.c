#include "capture/process/relay.h"

#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "capture/process/family.h"

/* timeout(1), for one, makes a process group of its own. */
static bool has_left_the_job(i32 command)
{
    return getpgid(command) != getpgrp();
}

bool relay_was_shared(const struct signalfd_siginfo *info, i32 command)
{
    if (info->ssi_code != SI_KERNEL)
        return process_descends_from((i32)info->ssi_pid, command);
    /* A terminal signals a whole process group, but of a hang-up it tells only the leader. */
    return !has_left_the_job(command) && !(info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

void relay_pass_on(int signal, i32 command)
{
    struct family family = {0};
    pid_t group = getpgid(command);
    bool is_key = signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP;
    if (is_key && group != command)
        family_look(&family, command);
    kill(is_key && group == command ? -group : command, signal);
    vec_each (member, &family.members)
        if (member->pid != command && getpgid(member->pid) == group)
            kill(member->pid, signal);
    family_deinit(&family);
}

bool relay_has_taken_terminal(i32 command)
{
    return tcgetpgrp(STDIN_FILENO) == command;
}

static bool is_in_foreground(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

void relay_suspend(i32 command)
{
    bool had_terminal = command && relay_has_taken_terminal(command);
    sigset_t suspension;
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &suspension, NULL);
    sigprocmask(SIG_BLOCK, &suspension, NULL);
    if (had_terminal && is_in_foreground())
        tcsetpgrp(STDIN_FILENO, command);
    if (command && getpgid(command) == command)
        killpg(command, SIGCONT);
}

/* In a pipeline, the modes may be a pager's. */
struct termios *terminal_modes_save(void)
{
    struct termios modes;
    return isatty(STDOUT_FILENO) && is_in_foreground() && tcgetattr(STDIN_FILENO, &modes) == 0
               ? xclone(&modes, sizeof(modes))
               : NULL;
}

void terminal_modes_restore(const struct termios *modes)
{
    if (modes && is_in_foreground())
        tcsetattr(STDIN_FILENO, TCSANOW, modes);
}
