/*
 * ferv stands between a shell and its job. These make a signal reach the command as it would have
 * without ferv, and make the shell see the command stop.
 */
#pragma once

#include <sys/signalfd.h>

#include "base/util.h"

/* Whether the command has had it too, or else sent it. */
bool relay_was_shared(const struct signalfd_siginfo *info, i32 command);
/* A key's signal goes to the whole job, as from a terminal, and any other just to the command. */
void relay_pass_on(int signal, i32 command);
/* Suspends ferv, which has SIGTSTP blocked, until the job is continued. `command` may be 0. */
void relay_suspend(i32 command);
/* An interactive shell takes the terminal for a process group of its own. */
bool relay_has_taken_terminal(i32 command);

/*
 * A shell resets the terminal after a job that a signal killed, and cannot tell that of ferv's. The
 * modes are NULL where the terminal is not ferv's alone. The caller frees.
 */
struct termios *terminal_modes_save(void);
void terminal_modes_restore(const struct termios *modes);
