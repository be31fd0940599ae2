#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/control_options.h"
#include "cli/exporting.h"
#include "cli/read_back.h"
#include "cli/recording.h"
#include "cli/text_file.h"

struct settings {
    struct record_request request;
    const char *page;
    bool shows_native;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {0, "html", "FILE", set_text, SETTING(page), "also write the profile as a web page", 0},
    CONTROL_OPTION(SETTING(request.control)),
    {0},
};

static struct error *write_page(const struct settings *settings, struct console *console)
{
    struct export_settings export = EXPORT_DEFAULTS;
    struct reading reading;
    export.reading.input.shows_native = settings->shows_native;
    export.format = export_format_named("html");
    struct error *error = read_back_open(&reading, &export.reading, &settings->request);
    TRY(reading_close(&reading, error ? error : reading_export(&reading, &export, settings->page)));
    diag_note(&console->diag, "wrote %s", settings->page);
    return NULL;
}

/* What the recorder has said is not said again by the reader. */
static struct error *summarise(const struct record_request *request, bool shows_native,
                               struct console *earlier)
{
    struct reading_settings settings = READING_DEFAULTS;
    struct reading reading;
    settings.input.shows_native = shows_native;
    struct error *error = read_back_open(&reading, &settings, request);
    reading.out.fd = STDERR_FILENO;
    vec_each (text, &earlier->said)
        vec_push(&reading.console.said, xstrdup(*text));
    if (!error)
        reading_print_summary(&reading, &settings, false);
    return reading_close(&reading, error);
}

static bool is_same_place(const char *path, const char *other)
{
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *other_folder = path_folder(other);
    struct stat first, second;
    return text_equal(path_base(path), path_base(other)) && stat(folder, &first) == 0 &&
           stat(other_folder, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static struct error *check_page(const char *page, const char *recording)
{
    if (is_same_place(page, recording))
        return error_remedy(error_usage("%s cannot be both the page and the recording", page),
                            "Choose another file with --html.");
    return text_file_check(page, "--html");
}

static struct error *profile(struct settings *settings, int *exit_code)
{
    struct record_request *request = &settings->request;
    struct console console;
    TRY(recording_needs_target(&run_command, &request->target));
    TRY(recording_needs_file(&run_command, request->output));
    if (settings->page)
        TRY(check_page(settings->page, request->output));
    request->target.takes_tree |= request->target.pids.count || target_is_search(&request->target);
    request->sampling.with_waits = request->with_counts =
        target_can_show_waits(&request->target) && !target_is_cpu_wide(&request->target);
    console_init(&console);
    request->is_read_back = true;
    struct error *error = recording_make(request, &console, exit_code);
    if (!error)
        error = summarise(request, settings->shows_native, &console);
    const struct event *sampled = request->events.events.items;
    if (!error && sampled->falls_back_quietly && event_counts_time(&sampled->attr))
        diag_note(&console.diag,
                  "this machine cannot sample hardware counters, so it was cpu-clock");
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
     {options, 0},
     {native_options, SETTING(shows_native)}},
    run,
};
