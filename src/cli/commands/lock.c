#include "analysis/causes/critical_path.h"
#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/read_back.h"
#include "cli/recording.h"
#include "cli/rows/family_rows.h"
#include "event/parse.h"
#include "event/waiting.h"
#include "view/text/header_view.h"
#include "view/text/lock_view.h"

#define WAIT_STACKS_A_SECOND 20000

struct settings {
    struct record_request request;
    struct reading_settings reading;
    enum lock_order order;
    u64 rows;
    bool as_json;
};

static struct error *set_order(void *field, const char *value)
{
    static const char *const names[] = {"wait_total", "contended", "wait_max", "avg_wait"};
    array_each (name, names) {
        *(enum lock_order *)field = (enum lock_order)(name - names);
        if (text_equal(value, *name))
            return NULL;
    }
    return option_expected("wait_total, contended, wait_max or avg_wait");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option table_options[] = {
    {'k', "key", "KEY", set_order, SETTING(order),
     "sort by wait_total (the default), contended, wait_max or avg_wait", 0},
    {'E', "entries", "N", set_count, SETTING(rows), "rows in each table (default: 10)", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0},
};

static const struct option live_options[] = {
    {0, "duration", "SECONDS", set_seconds, SETTING(request.duration),
     "stop after this long, and end the command", 0},
    {0},
};

static bool has_lock_events(const struct evlist *events)
{
    vec_each (event, &events->events)
        if (event_is_waiting(event) || text_starts(event->name, "lock:contention_begin"))
            return true;
    return false;
}

static struct error *print_locks(struct reading *reading, const struct settings *settings)
{
    const struct recording *recording = &reading->replay.recording;
    if (!has_lock_events(&recording->events))
        return error_remedy(error_new("%s has no waits for locks", reading->replay.file.name),
                            "Record them with 'ferv lock record' or 'ferv run'.");
    struct locks locks;
    struct holders holders;
    struct json json;
    struct record record;
    locks_init(&locks, recording, &reading->profile.locations, &reading->symbolizer);
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    replay_keep_history(&reading->replay, &reading->profile);
    for (struct thread *thread; replay_next(&reading->replay, &record, &thread);)
        locks_add(&locks, thread, &record);
    locks_finish(&locks);
    holders_init(&holders, &locks, &reading->profile);
    reading_note_gaps(reading);
    if (locks.unexplained > MAX(recording->facts[FACT_WALL_TIME] / 20, 10 * MILLISECOND))
        vec_push(&reading->caveats,
                 xasprintf("threads were also blocked for %s in waits that could not be caught.",
                           printable_duration(locks.unexplained).text));
    if (settings->as_json)
        json_open(&json, NULL, '{');
    locks_print(&reading->out, settings->as_json ? &json : NULL, &holders, settings->order,
                settings->rows);
    char *caveat =
        causes_caveat(&holders.wakers, holders.inferred, holders.divided, holders.charged);
    if (caveat)
        vec_push(&reading->caveats, caveat);
    if (settings->as_json) {
        quality_print_json(&json, &reading->replay.tally, &reading->caveats);
        json_close(&json, '}');
    }
    out_flush(&reading->out);
    console_warn_all(&reading->console, &reading->caveats);
    holders_deinit(&holders);
    locks_deinit(&locks);
    return NULL;
}

static struct error *report(struct settings *settings)
{
    struct reading reading;
    struct error *error = settings->request.is_read_back
                              ? read_back_open(&reading, &settings->reading, &settings->request)
                              : reading_open(&reading, &settings->reading);
    return reading_close(&reading, error ? error : print_locks(&reading, settings));
}

static struct error *choose_events(struct record_request *request, const struct diag *diag)
{
    struct evlist *events = &request->events;
    struct error *error = evlist_parse(events, "lock:contention_begin,lock:contention_end");
    request->sampling = (struct sampling){.ring_size = request->sampling.ring_size,
                                          .stacks = STACKS_UNWOUND,
                                          .with_waits = true,
                                          .wait_stacks_a_second = WAIT_STACKS_A_SECOND};
    if (!error) {
        events->events.items[0].own_stacks = OWN_STACKS_KERNEL;
        events->events.items[1].own_stacks = OWN_STACKS_NONE;
    } else {
        diag_note(diag, "kernel locks are left out: %s",
                  error->kind == ERROR_USAGE ? "they need Linux 5.19" : "they need root");
    }
    const char *for_holders = error ? "cpu-clock:u" : "cpu-clock";
    error_destroy(error);
    return evlist_parse(events, for_holders);
}

static struct error *record(const struct command *command, struct settings *settings,
                            int *exit_code)
{
    struct console console;
    TRY(recording_needs_target(command, &settings->request.target));
    console_init(&console);
    struct error *error = choose_events(&settings->request, &console.diag);
    error = error ? error : recording_make(&settings->request, &console, exit_code);
    console_deinit(&console);
    return error;
}

static struct error *record_and_report(struct settings *settings, int *exit_code)
{
    AUTO_FREE char *path = NULL;
    TRY(scratch_recording_create(&path));
    settings->request.output = path;
    settings->request.is_read_back = true;
    settings->request.keeps_stdout = settings->as_json;
    struct error *error = record(&lock_contention_command, settings, exit_code);
    error = error ? error : report(settings);
    scratch_recording_remove(path);
    return error;
}

static struct error *run_as(const struct command *command, char **arguments, int *exit_code)
{
    struct settings settings = {.request = {.output = DEFAULT_RECORDING, .command_line = arguments},
                                .reading = READING_DEFAULTS,
                                .rows = 10};
    char **words = NULL;
    struct error *error = options_parse(command, subcommand_words(arguments), &settings, &words);
    settings.request.target.command = words;
    if (!error)
        error = command == &lock_record_command ? record(command, &settings, exit_code)
                : target_is_named(&settings.request.target)
                    ? record_and_report(&settings, exit_code)
                    : report(&settings);
    record_request_deinit(&settings.request);
    return error;
}

static struct error *run_contention(char **arguments, int *exit_code)
{
    return run_as(&lock_contention_command, arguments, exit_code);
}

static struct error *run_record(char **arguments, int *exit_code)
{
    return run_as(&lock_record_command, arguments, exit_code);
}

static struct error *run_report(char **arguments, int *exit_code)
{
    return run_as(&lock_report_command, arguments, exit_code);
}

const struct command lock_contention_command = {
    "lock contention",
    "Show which locks a command or process waits for, and who holds them",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)},
     {live_options, 0},
     {ring_and_unwind_options, SETTING(request)},
     {input_options, SETTING(reading.input)},
     {table_options, 0},
     {native_options, SETTING(reading.input.shows_native)},
     {lock_table_rows, 0},
     {lock_contention_rows, 0}},
    run_contention,
};

const struct command lock_record_command = {
    "lock record",
    "Record waits for locks",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)},
     {ring_and_unwind_options, SETTING(request)},
     {recording_options, SETTING(request)}},
    run_record,
};

const struct command lock_report_command = {
    "lock report",
    "Show the waits for locks in a recording",
    NULL,
    {{input_options, SETTING(reading.input)},
     {table_options, 0},
     {native_options, SETTING(reading.input.shows_native)},
     {lock_table_rows, 0},
     {lock_report_rows, 0}},
    run_report,
};
