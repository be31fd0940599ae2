/* What the commands that make a recording share. */
#pragma once

#include "cli/console.h"
#include "cli/record_options.h"

/* Fails unless a command, a process or the system has been named. */
struct error *recording_needs_target(const struct command *command,
                                     const struct target *target) MUST_CHECK;

/* For a command that reads its recording back. */
struct error *recording_needs_file(const struct command *command, const char *path) MUST_CHECK;
/* Records, and ends with a line that says what was recorded. */
struct error *recording_make(struct record_request *request, struct console *console,
                             int *exit_code) MUST_CHECK;

/* For a command that reads its recording back and leaves no file. The caller frees the path. */
struct error *scratch_recording_create(char **path) MUST_CHECK;
void scratch_recording_remove(const char *path);
