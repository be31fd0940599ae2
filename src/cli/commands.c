#include "cli/commands.h"

#include "base/file.h"
#include "base/text.h"

const struct command *const all_commands[] = {
    &run_command,
    &stat_command,
    &stat_record_command,
    &stat_report_command,
    &record_command,
    &report_command,
    &annotate_command,
    &top_command,
    &script_command,
    &trace_command,
    &trace_record_command,
    &calls_command,
    &lock_contention_command,
    &lock_record_command,
    &lock_report_command,
    &sched_record_command,
    &sched_latency_command,
    &sched_timehist_command,
    &mem_record_command,
    &mem_report_command,
    &heap_command,
    &export_command,
    &diff_command,
    &agent_command,
    &list_command,
    &probe_command,
    &doctor_command,
    &data_convert_command,
    &evlist_command,
    &buildid_list_command,
    &buildid_cache_command,
    &archive_command,
    &inject_command,
    &version_command,
    NULL,
};

bool is_called_perf(char **arguments)
{
    const char *name = basename(arguments[0]);
    return text_equal(name, "perf") || text_starts(name, "perf_");
}

bool runs_program_named(char **arguments, const char *word)
{
    AUTO_FREE char *program = path_find_program(word);
    return !is_called_perf(arguments) && strchr(program, '/');
}
