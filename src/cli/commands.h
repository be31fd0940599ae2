/* Each command is one file, and one entry in main.c's list. */
#pragma once

#include "cli/options.h"

#define DEFAULT_RECORDING "perf.data"

extern const struct command run_command, record_command, report_command, script_command,
    annotate_command, top_command, stat_command, list_command, doctor_command, evlist_command,
    buildid_list_command;

/* The words after "ferv COMMAND". */
static inline char **command_words(char **arguments)
{
    return arguments + 2;
}
