#include "pipeline/record/agent.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/exporting.h"
#include "cli/push_options.h"
#include "cli/recording.h"
#include "event/parse.h"
#include "formats/window_folder.h"

#define USUAL_FREQUENCY 49
#define USUAL_KEEP (1024 * MIB)
#define USUAL_MAX_DWARF (16 * MIB)
#define PATIENCE_AT_END (5 * SECOND)
#define SHORTEST_WINDOW (100 * MILLISECOND)

struct settings {
    struct agent_request request;
    struct push_choice push;
    struct console console;
    struct pusher *pusher;
    struct packer packer; /* the pusher's */
    bool shows_native;
};

static struct error *set_window(void *field, const char *value)
{
    TRY(set_seconds(field, value));
    return *(u64 *)field >= SHORTEST_WINDOW ? NULL : option_expected("0.1 seconds or more");
}

static struct error *set_size(void *field, const char *value)
{
    return text_to_size(value, field) && *(u64 *)field
               ? NULL
               : option_expected("a size such as 500M or 2G");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {0, "every", "TIME", set_window, SETTING(request.every),
     "the length of a window (default: 10s)", 0},
    {0, "dir", "FOLDER", set_text, SETTING(request.folder), "keep a recording of each window here",
     0},
    {0, "keep", "SIZE", set_size, SETTING(request.keep),
     "remove the oldest to stay under this (default: 1G)", 0},
    {0, "max-dwarf", "SIZE", set_size, SETTING(request.max_dwarf),
     "debug information to hold, for lines and inline frames (default: 16M)", 0},
    {0, "no-cmdline", NULL, set_true, SETTING(request.record.omits_cmdlines),
     "leave command lines and process titles out of the windows", 0},
    {0, "no-source", NULL, set_true, SETTING(request.record.omits_source),
     "leave the sampled lines of scripts out of the windows", 0},
    {0, "duration", "TIME", set_seconds, SETTING(request.record.duration), "stop after this long",
     0},
    {0},
};

static struct error *read_window(void *context, const char *path, struct parcel *parcel)
{
    struct settings *settings = context;
    struct export_settings export = EXPORT_DEFAULTS;
    struct reading reading;
    export.reading.input = (struct replay_options){.path = path,
                                                   .force = true,
                                                   .shows_native = settings->shows_native,
                                                   .reads_no_dwarf = true};
    struct error *error = reading_open(&reading, &export.reading);
    reading.console.is_quiet = true;
    return reading_close(
        &reading, error ? error : reading_pack(&reading, &export, &settings->packer, parcel));
}

static void push_window(void *context, const char *path)
{
    struct settings *settings = context;
    pusher_add_file(settings->pusher, path, &settings->console.diag);
    /* A service says a thing each time that it happens. */
    string_vec_deinit(&settings->console.said);
}

/* A target that never ran has left nothing to send, which is no failure. */
static struct error *sum_up(struct push_totals totals, u64 windows, const struct diag *diag)
{
    AUTO_FREE char *partly = xasprintf(" (%" PRIu64 " only in part)", totals.partly_sent);
    diag_note(diag, "recorded %" PRIu64 " windows, pushed %" PRIu64 ", dropped %" PRIu64 "%s",
              windows, totals.sent, totals.dropped, totals.partly_sent ? partly : "");
    return totals.sent || totals.partly_sent || !totals.dropped
               ? NULL
               : error_remedy(error_new("no window reached the server"),
                              "Check the URL of --push, the credentials and the warnings above.");
}

/* With no folder to keep them in, each window passes through a scratch one. */
static struct error *run_in_scratch(struct settings *settings, u64 *windows)
{
    AUTO_FREE char *path = NULL;
    string_vec left = {0};
    TRY(scratch_recording_create(&path));
    AUTO_FREE char *folder = path_folder(path);
    settings->request.folder = folder;
    settings->request.keep = 0;
    struct error *error = agent_run(&settings->request, &settings->console.diag, windows);
    window_folder_list(folder, &left);
    vec_each (window, &left)
        unlink(*window);
    string_vec_deinit(&left);
    scratch_recording_remove(path);
    return error;
}

static struct error *serve(struct settings *settings)
{
    struct agent_request *request = &settings->request;
    const struct diag *diag = &settings->console.diag;
    u64 windows = 0;
    if (!request->folder && !settings->push.settings.url)
        return error_remedy(error_usage("agent needs somewhere to put its windows"),
                            "Give --dir FOLDER, --push URL or both.");
    if (!target_is_named(&request->record.target))
        return error_remedy(error_usage("agent needs something to profile"),
                            "Give -a, -p PID or -G CGROUP.");
    TRY(record_request_check(&request->record));
    TRY(push_choice_settle(&settings->push, diag));
    if (!request->record.events.events.count)
        TRY(evlist_parse(&request->record.events, "cpu-clock"));
    if (settings->push.settings.url) {
        TRY(pusher_create(&settings->push.settings, (struct window_reader){read_window, settings},
                          &settings->pusher));
        request->on_window = push_window;
        request->context = settings;
    }
    struct error *error =
        request->folder ? agent_run(request, diag, &windows) : run_in_scratch(settings, &windows);
    struct push_totals totals = settings->pusher
                                    ? pusher_finish(settings->pusher, PATIENCE_AT_END, diag)
                                    : (struct push_totals){0};
    if (!error && settings->pusher)
        return sum_up(totals, windows, diag);
    if (!error)
        diag_note(diag, "recorded %" PRIu64 " windows", windows);
    return error;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {
        .request = {
            .record = {.sampling = {.stacks = STACKS_UNWOUND, .usual_frequency = USUAL_FREQUENCY},
                       .command_line = arguments},
            .every = 10 * SECOND,
            .keep = USUAL_KEEP,
            .max_dwarf = USUAL_MAX_DWARF}};
    struct error *error = options_parse(&agent_command, command_words(arguments), &settings, NULL);
    console_init(&settings.console);
    error = error ? error : serve(&settings);
    console_deinit(&settings.console);
    packer_deinit(&settings.packer);
    push_choice_deinit(&settings.push);
    record_request_deinit(&settings.request.record);
    return error;
}

const struct command agent_command = {
    "agent",
    "Profile without end at 49 Hz, into a folder or to Pyroscope",
    NULL,
    {{target_options, SETTING(request.record.target)},
     {options, 0},
     {push_options, SETTING(push)},
     {native_options, SETTING(shows_native)},
     {agent_sampling_options, SETTING(request.record)}},
    run,
};
