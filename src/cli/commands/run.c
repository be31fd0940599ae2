
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/exporting.h"
#include "cli/reading.h"
#include "cli/recording.h"

struct settings {
    struct record_request request;
    const char *page;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {0, "html", "FILE", set_text, SETTING(page), "also write the profile as a web page", 0},
    {0},
};

static struct error *write_page(const struct settings *settings, struct console *console)
{
    struct export_settings export = EXPORT_DEFAULTS;
    struct reading reading;
    export.reading.input = (struct replay_options){.path = settings->request.output, .force = true};
    export.format = export_format_named("html");
    struct error *error = reading_open(&reading, &export.reading);
    TRY(reading_close(&reading, error ? error : reading_export(&reading, &export, settings->page)));
    diag_note(&console->diag, "wrote %s", settings->page);
    return NULL;
}

/* What the recorder has said is not said again by the reader. */
static struct error *summarise(const char *path, struct console *earlier)
{
    struct reading_settings settings = READING_DEFAULTS;
    struct reading reading;
    settings.input = (struct replay_options){.path = path, .force = true};
    struct error *error = reading_open(&reading, &settings);
    reading.out.fd = STDERR_FILENO;
    vec_each (text, &earlier->said)
        vec_push(&reading.console.said, xstrdup(*text));
    if (!error)
        reading_print_summary(&reading, &settings, false);
    return reading_close(&reading, error);
}

static struct error *profile(struct settings *settings, int *exit_code)
{
    struct record_request *request = &settings->request;
    struct console console;
    TRY(recording_needs_target(&run_command, &request->target));
    TRY(recording_needs_file(&run_command, request->output));
    request->sampling.with_waits = request->with_counts =
        target_can_show_waits(&request->target) && !target_is_cpu_wide(&request->target);
    console_init(&console);
    request->is_read_back = true;
    struct error *error = recording_make(request, &console, exit_code);
    if (!error)
        error = summarise(request->output, &console);
    if (!error && settings->page)
        error = write_page(settings, &console);
    console_deinit(&console);
    return error;
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {.request = {.sampling.stacks = STACKS_UNWOUND,
                                            .output = DEFAULT_RECORDING,
                                            .command_line = arguments}};
    char **command = NULL;
    struct error *error =
        options_parse(&run_command, command_words(arguments), &settings, &command);
    settings.request.target.command = command;
    if (!error)
        error = profile(&settings, exit_code);
    record_request_deinit(&settings.request);
    return error;
}

const struct command run_command = {
    "run",
    "Profile a command or a running process, and say where its time goes",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)},
     {sampling_options, SETTING(request)},
     {recording_options, SETTING(request)},
     {options, 0}},
    run,
};
