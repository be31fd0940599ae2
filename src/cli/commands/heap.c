#include "capture/heap/heap_source.h"
#include "cli/commands.h"
#include "cli/read_back.h"
#include "cli/recording.h"
#include "view/text/header_view.h"
#include "view/text/heap_view.h"

struct settings {
    struct record_request request;
    struct heap_outcome outcome;
    bool as_json, shows_native;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'o', "output", "FILE", set_text, SETTING(request.output), "the recording (default: perf.data)",
     0},
    {0, "duration", "SECONDS", set_seconds, SETTING(request.duration),
     "stop after this long, and end the command", 0},
    {0, "no-cmdline", NULL, set_true, SETTING(request.omits_cmdlines),
     "leave command lines and process titles out of the recording", 0},
    {0, "no-source", NULL, set_true, SETTING(request.omits_source),
     "leave the sampled lines of scripts out of the recording", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0},
};

static void print_heap(struct reading *reading, const struct settings *settings)
{
    struct json json;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    reading->profile.keeps_stacks = reading->symbolizer.lines = true;
    reading->profile.keeps_order = true; /* a stack's margins are found by its first sample */
    reading_load(reading, &(struct sample_filter){0});
    if (settings->as_json)
        json_open(&json, NULL, '{');
    heap_print(&reading->out, settings->as_json ? &json : NULL, &reading->profile,
               &reading->symbolizer, &settings->outcome);
    if (settings->as_json) {
        quality_print_json(&json, &reading->replay.tally, &reading->caveats);
        json_close(&json, '}');
    } else {
        out_line(&reading->out, "A figure with a margin (+-) is an estimate from samples. 'ferv "
                                "report -g' has the whole stacks.");
    }
    out_flush(&reading->out);
    console_warn_all(&reading->console, &reading->caveats);
}

static struct error *profile(struct settings *settings, int *exit_code)
{
    struct record_request *request = &settings->request;
    struct reading_settings input = READING_DEFAULTS;
    struct reading reading;
    struct console console;
    if (!request->target.command)
        return error_remedy(error_usage("heap needs a command"),
                            "Give one, as in 'ferv heap -- ./app'.");
    TRY(recording_needs_file(&heap_command, request->output));
    request->sampling.stacks = STACKS_UNWOUND;
    TRY(heap_source_create(request->target.command[0], &request->events, &settings->outcome,
                           &request->source));
    request->omissions = &settings->outcome.warnings;
    request->keeps_stdout = settings->as_json;
    console_init(&console);
    struct error *error = recording_make(request, &console, exit_code);
    console_deinit(&console);
    TRY(error);
    input.input.shows_native = settings->shows_native;
    if (!(error = read_back_open(&reading, &input, request)))
        print_heap(&reading, settings);
    return reading_close(&reading, error);
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {
        .request = {.output = DEFAULT_RECORDING, .command_line = arguments, .is_read_back = true}};
    char **command = NULL;
    struct error *error =
        options_parse(&heap_command, command_words(arguments), &settings, &command);
    settings.request.target.command = command;
    error = error ? error : profile(&settings, exit_code);
    record_request_deinit(&settings.request);
    heap_outcome_deinit(&settings.outcome);
    return error;
}

const struct command heap_command = {
    "heap",
    "Show who allocates memory, and who holds it",
    "[--] COMMAND...",
    {{options, 0}, {native_options, SETTING(shows_native)}},
    run,
};
