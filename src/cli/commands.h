/* Each command is one file, and one entry in the list in commands.c. */
#pragma once

#include "cli/options.h"

#define DEFAULT_RECORDING "perf.data"

extern const struct command run_command;
extern const struct command stat_command;
extern const struct command stat_record_command;
extern const struct command stat_report_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command annotate_command;
extern const struct command top_command;
extern const struct command script_command;
extern const struct command trace_command;
extern const struct command trace_record_command;
extern const struct command calls_command;
extern const struct command lock_contention_command;
extern const struct command lock_record_command;
extern const struct command lock_report_command;
extern const struct command sched_record_command;
extern const struct command sched_latency_command;
extern const struct command sched_timehist_command;
extern const struct command mem_record_command;
extern const struct command mem_report_command;
extern const struct command heap_command;
extern const struct command export_command;
extern const struct command diff_command;
extern const struct command agent_command;
extern const struct command list_command;
extern const struct command probe_command;
extern const struct command doctor_command;
extern const struct command data_convert_command;
extern const struct command evlist_command;
extern const struct command buildid_list_command;
extern const struct command buildid_cache_command;
extern const struct command archive_command;
extern const struct command inject_command;
extern const struct command version_command;

/* Ends with NULL. Those of a family, such as "lock record", lie together. */
extern const struct command *const all_commands[];

#define commands_each(command)                                                                     \
    for (const struct command *const *command = all_commands; *command; command++)

/* Through a link of that name, ferv has perf's defaults where its own differ. */
bool is_called_perf(char **arguments);

/* Whether "stat WORD" and its like run a program, although there is a subcommand of that name. */
bool runs_program_named(char **arguments, const char *word);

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
