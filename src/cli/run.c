
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/recording.h"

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

static struct error *profile(struct record_request *request, int *exit_code)
{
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
    console_deinit(&console);
    return error;
}

static struct error *run(char **arguments, int *exit_code)
{
    struct record_request request = {
        .sampling.stacks = STACKS_UNWOUND, .output = DEFAULT_RECORDING, .command_line = arguments};
    char **command = NULL;
    struct error *error = options_parse(&run_command, command_words(arguments), &request, &command);
    request.target.command = command;
    if (!error)
        error = profile(&request, exit_code);
    record_request_deinit(&request);
    return error;
}

const struct command run_command = {
    "run",
    "Profile a command or a running process, and say where its time goes",
    "[--] [COMMAND...]",
    {{target_options, offsetof(struct record_request, target)},
     {sampling_options, 0},
     {recording_options, 0}},
    run,
};
