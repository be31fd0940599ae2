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
