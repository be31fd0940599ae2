/* What perf takes before a command's own options: its global options, and the commands it alone
 * has. */
#pragma once

#include "base/error.h"
#include "base/out.h"

/*
 * Takes those that stand before the command, and moves `*arguments` on so that the command is
 * second again.
 */
struct error *take_global_options(char ***arguments) MUST_CHECK;

/* NULL unless `words` start with a command of perf's that ferv lacks. */
struct error *refuse_perfs_command(char **words) MUST_CHECK;
