#include "base/text.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/records/default_input.h"
#include "cli/records/default_output.h"
#include "cli/rows/stat_rows.h"
#include "cli/stat/stat_report.h"
#include "cli/stat/stat_runs.h"

/* As in perf, options may come before it: "stat -x, report". A program of that name comes first. */
static bool is_subcommand(char **words, const char *name, char **arguments)
{
    return words && text_equal(*words, name) && !text_equal(words[-1], "--") &&
           !runs_program_named(arguments, name);
}

static struct error *record(struct stat_settings *settings, char **words, char **arguments,
                            int *exit_code)
{
    char **command = NULL;
    settings->recording = TAKE(settings->output);
    TRY(options_parse(&stat_record_command, words, settings, &command));
    if (!settings->recording)
        settings->recording = default_output(settings->is_called_perf);
    settings->request.target.command = command;
    return stat_runs_measure(settings, arguments, exit_code);
}

static struct error *report(struct stat_settings *settings, char **words)
{
    TRY(options_parse(&stat_report_command, words, settings, NULL));
    if (!settings->recording)
        settings->recording = default_input(settings->is_called_perf);
    return stat_report(settings);
}

static struct error *dispatch(struct stat_settings *settings, char **arguments, int *exit_code)
{
    char **words = NULL;
    TRY(options_parse(&stat_command, command_words(arguments), settings, &words));
    if (is_subcommand(words, "record", arguments))
        return record(settings, words + 1, arguments, exit_code);
    if (is_subcommand(words, "report", arguments))
        return report(settings, words + 1);
    settings->request.target.command = words;
    return stat_runs_measure(settings, arguments, exit_code);
}

static struct error *run(char **arguments, int *exit_code)
{
    struct stat_settings settings;
    stat_settings_init(&settings, is_called_perf(arguments));
    struct error *error = dispatch(&settings, arguments, exit_code);
    stat_settings_deinit(&settings);
    return error;
}

#define REQUEST(member) offsetof(struct stat_settings, request.member)

const struct command stat_command = {
    "stat",
    "Count events for a command, running processes or the system",
    "[--] [COMMAND...]",
    {{target_options, REQUEST(target)},
     {stat_counting_options, 0},
     {filter_options, REQUEST(events)},
     {stat_layout_options, 0},
     {stat_output_options, 0},
     {stat_rows, 0}},
    run,
};

const struct command stat_record_command = {
    "stat record",
    "Count events, and also write the counts to a file",
    "[--] [COMMAND...]",
    {{target_options, REQUEST(target)},
     {stat_counting_options, 0},
     {filter_options, REQUEST(events)},
     {stat_layout_options, 0},
     {stat_record_options, 0},
     {stat_rows, 0}},
    run,
};

const struct command stat_report_command = {
    "stat report", "Print the counts in such a file",
    NULL,          {{stat_report_options, 0}, {stat_layout_options, 0}, {stat_output_options, 0}},
    run,
};
