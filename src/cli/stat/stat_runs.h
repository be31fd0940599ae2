/* The runs of stat and stat record: one, several, or those of two commands in turn. */
#pragma once

#include "cli/stat/stat_settings.h"

/* `arguments` are all of ferv's own, for a recording. */
struct error *stat_runs_measure(struct stat_settings *settings, char *const *arguments,
                                int *exit_code) MUST_CHECK;
