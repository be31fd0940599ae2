/* Each command is one file, and one entry in the list in commands.c. */
#pragma once

#include "cli/options.h"

#define DEFAULT_RECORDING "perf.data"

extern const struct command run_command, calls_command, record_command, report_command,
    script_command, annotate_command, top_command, lock_contention_command, lock_record_command,
    lock_report_command, sched_record_command, sched_latency_command, sched_timehist_command,
    trace_command, mem_record_command, mem_report_command, heap_command, export_command,
    diff_command, agent_command, stat_command, list_command, doctor_command, evlist_command,
    buildid_list_command;

/* Ends with NULL. Those of a family, such as "lock record", lie together. */
extern const struct command *const all_commands[];

#define commands_each(command)                                                                     \
    for (const struct command *const *command = all_commands; *command; command++)

/* The words after "ferv COMMAND". */
static inline char **command_words(char **arguments)
{
    return arguments + 2;
}

/* The words after "ferv lock record" and its like. */
static inline char **subcommand_words(char **arguments)
{
    return arguments + 3;
}
