#include "analysis/calls/call_caveats.h"
#include "analysis/calls/call_choice.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/option_help.h"
#include "cli/read_back.h"
#include "cli/recording.h"
#include "view/calls/calls_view.h"
#include "view/text/header_view.h"

#define WIDTH 100
#define WIDEST 160
/* With a ration of its own, short waits are looked at as often however much the target switches. */
#define WAIT_STACKS_A_SECOND 1000

struct settings {
    struct record_request request;
    struct reading_settings reading;
    struct call_choice choice;
    bool as_json;
    enum help_wish wants_help;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {0, "slowest", "PERCENT", set_share, SETTING(choice.slowest),
     "the slow calls are this share of all, such as 1% (default: those that stand out)", 0},
    {0, "over", "DURATION", set_seconds, SETTING(choice.over),
     "the slow calls are those that take longer, such as 10ms", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0},
};

static void print_study(struct reading *reading, const struct settings *settings,
                        const struct call_study *study)
{
    size_t width = terminal_width(reading->out.fd, WIDTH);
    struct calls_view view = {.study = study,
                              .symbolizer = &reading->symbolizer,
                              .is_chosen = call_choice_has_limit(&settings->choice),
                              .path = settings->reading.input.path,
                              .width = MIN(width, WIDEST) - 1,
                              .has_colour = terminal_has_colour(reading->out.fd)};
    struct json json;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    if (settings->as_json) {
        json_open(&json, NULL, '{');
        calls_print_json(&json, &view);
        quality_print_json(&json, &reading->replay.tally, &reading->caveats);
        json_close(&json, '}');
    } else {
        calls_print_text(&reading->out, &view);
    }
    out_flush(&reading->out);
}

static bool has_function(const struct call_log *log)
{
    vec_each (function, &log->functions)
        if (!function->is_dropped)
            return true;
    return false;
}

/* It is a failure only if no function was timed. */
static struct error *explain_missing(struct reading *reading)
{
    const struct call_log *log = &reading->replay.recording.calls;
    vec_each (name, &log->missing) {
        struct error *error = calls_explain_missing(&reading->profile, &reading->symbolizer, *name);
        if (!has_function(log))
            return error;
        vec_push(&reading->caveats, xasprintf("%s. %s", error->message, error->remedy));
        error_destroy(error);
    }
    if (has_function(log))
        return NULL;
    return error_remedy(error_new("no function could be timed"), "%s",
                        log->warnings.count ? log->warnings.items[0] : "The target did not start.");
}

static struct error *study_calls(struct reading *reading, const struct settings *settings)
{
    const struct recording *recording = &reading->replay.recording;
    TRY(call_choice_check(&settings->choice, recording, reading->replay.file.name));
    reading->profile.keeps_stacks = reading->symbolizer.lines = true;
    reading->replay.folder.shows_native |= !has_function(&recording->calls); /* for its callers */
    replay_keep_history(&reading->replay, &reading->profile);
    reading_load(reading, &settings->reading.filter);
    TRY(explain_missing(reading));
    struct inquiry inquiry;
    struct call_study study;
    inquiry_init(&inquiry, recording, &reading->profile, &reading->symbolizer);
    call_study_init(&study, &inquiry, recording, &settings->choice, &reading->caveats);
    print_study(reading, settings, &study);
    console_warn_all(&reading->console, &reading->caveats);
    call_study_deinit(&study);
    inquiry_deinit(&inquiry);
    return NULL;
}

static struct error *check_request(const struct record_request *request)
{
    if (!request->timed_functions.count)
        return error_remedy(error_usage("calls needs the name of a function"),
                            "As in 'ferv calls handle_request -- ./app'. With none, 'ferv run' "
                            "finds a server's slow turns by itself.");
    if (target_is_cpu_wide(&request->target))
        return error_remedy(error_usage("calls takes neither -a, -C nor -G"),
                            "Its probes stop a program at each call: give a command or -p PID.");
    if (request->sampler == SAMPLER_PTRACE)
        return error_remedy(error_usage("calls cannot go with --sampler ptrace"),
                            "Its probes are perf events.");
    return recording_needs_file(&calls_command, request->output);
}

/* What the recorder has said is not said again by the reader. */
static struct error *record_and_study(struct settings *settings, int *exit_code)
{
    struct record_request *request = &settings->request;
    struct console console;
    struct reading reading;
    TRY(check_request(request));
    if (!text_equal(settings->reading.input.path, DEFAULT_RECORDING))
        return error_remedy(error_usage("-i reads a recording, and so takes no target"),
                            "To name the one that is made, use -o.");
    request->target.takes_tree |= request->target.pids.count || target_is_search(&request->target);
    request->sampling.with_waits = request->sampling.with_probes = request->is_read_back = true;
    request->sampling.wait_stacks_a_second = WAIT_STACKS_A_SECOND;
    request->keeps_stdout = settings->as_json;
    console_init(&console);
    struct error *error = recording_make(request, &console, exit_code);
    if (!error) {
        error = read_back_open(&reading, &settings->reading, request);
        vec_each (text, &console.said)
            vec_push(&reading.console.said, xstrdup(*text));
        error = reading_close(&reading, error ? error : study_calls(&reading, settings));
    }
    console_deinit(&console);
    return error;
}

/* Options may stand on both sides of the functions. */
static struct error *parse(struct settings *settings, char **words, string_vec *names)
{
    char **rest = NULL;
    TRY(options_parse(&calls_command, words, settings, &rest));
    if (rest && !(rest > words && text_equal(rest[-1], "--"))) {
        TRY(add_functions(names, rest[0]));
        if ((settings->wants_help = options_ask_for_help(&calls_command, rest + 1)))
            return NULL;
        TRY(options_parse(&calls_command, rest + 1, settings, &rest));
    }
    settings->request.target.command = rest;
    return NULL;
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {.request = {.sampling.stacks = STACKS_UNWOUND,
                                            .output = DEFAULT_RECORDING,
                                            .command_line = arguments},
                                .reading = READING_DEFAULTS};
    struct reading reading;
    string_vec names = {0};
    struct error *error = parse(&settings, command_words(arguments), &names);
    bool records = target_is_named(&settings.request.target);
    *(records ? &settings.request.timed_functions : &settings.choice.names) = names;
    if (settings.wants_help) {
        struct out out = {.fd = STDOUT_FILENO};
        options_print_help(&out, &calls_command, settings.wants_help);
        error = out_finish(&out);
    } else if (!error && records) {
        error = record_and_study(&settings, exit_code);
    } else if (!error) {
        error = reading_open(&reading, &settings.reading);
        error = reading_close(&reading, error ? error : study_calls(&reading, &settings));
    }
    string_vec_deinit(&settings.choice.names);
    record_request_deinit(&settings.request);
    return error;
}

const struct command calls_command = {
    "calls",
    "Time every call of a function, and say what the slow ones did",
    "[FUNCTION[,FUNCTION]] [--] [COMMAND...]",
    {{target_options, SETTING(request.target)},
     {options, 0},
     {sampling_options, SETTING(request)},
     {recording_options, SETTING(request)},
     {input_options, SETTING(reading.input)},
     {native_options, SETTING(reading.input.shows_native)}},
    run,
};
