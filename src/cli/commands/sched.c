#include "base/printable.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/recording.h"
#include "cli/rows/family_rows.h"
#include "event/parse.h"
#include "view/text/header_view.h"
#include "view/text/schedule_view.h"

struct settings {
    struct reading_settings reading;
    bool as_json, shows_wake_ups;
};

struct printing {
    const struct settings *settings;
    struct out *out;
    struct json *json;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option table_options[] = {
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0},
};

static const struct option history_options[] = {
    {'w', "wakeups", NULL, set_true, SETTING(shows_wake_ups), "add a line for each wake-up", 0},
    {'p', "pid", "PID,...", add_ids, SETTING(reading.filter.pids), "only these processes", 0},
    {'t', "tid", "TID,...", add_ids, SETTING(reading.filter.tids), "only these threads", 0},
    {0},
};

static struct error *choose_events(struct record_request *request, const struct diag *diag)
{
    struct error *error = evlist_parse(
        &request->events, "sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new");
    request->sampling.with_switches = true;
    if (!error)
        return NULL;
    diag_warn(diag, "%s. Without wake-ups, only delays after preemption are known. %s",
              error->message, error->remedy ? error->remedy : "");
    error_destroy(error);
    return evlist_parse(&request->events, "dummy:u");
}

static struct error *run_record(char **arguments, int *exit_code)
{
    struct record_request request = {.output = DEFAULT_RECORDING, .command_line = arguments};
    struct console console;
    char **command = NULL;
    struct error *error =
        options_parse(&sched_record_command, subcommand_words(arguments), &request, &command);
    request.target.command = command;
    console_init(&console);
    error = error ? error : choose_events(&request, &console.diag);
    error = error ? error : recording_make(&request, &console, exit_code);
    console_deinit(&console);
    record_request_deinit(&request);
    return error;
}

static bool is_chosen(const struct sample_filter *filter, const struct task_times *task)
{
    return task &&
           filter_accepts_context(
               filter,
               &(struct context){.key = {.comm = task->name, .pid = task->pid, .tid = task->key}});
}

static void print_turn(void *context, const struct turn *turn)
{
    const struct printing *printing = context;
    const struct sample_filter *filter = &printing->settings->reading.filter;
    if ((!turn->woken || printing->settings->shows_wake_ups) &&
        (is_chosen(filter, turn->task) || is_chosen(filter, turn->woken)))
        turn_print(printing->out, printing->json, turn);
}

static void print_schedule(struct reading *reading, struct schedule *schedule, struct json *json)
{
    struct record record;
    if (json)
        json_open(json, NULL, '{');
    if (schedule->on_turn && json)
        json_open(json, "turns", '[');
    else if (schedule->on_turn)
        turns_print_heading(&reading->out);
    reading->replay.unwinds = false;
    reading->replay.yields_task_records = true;
    for (struct thread *thread;
         !reading->out.failure && replay_next(&reading->replay, &record, &thread);)
        schedule_add(schedule, thread, &record);
    if (!schedule->on_turn)
        latency_print(&reading->out, json, schedule);
    else if (json)
        json_close(json, ']');
    reading_note_gaps(reading);
    if (schedule->unseen_wake_ups)
        vec_push(
            &reading->caveats,
            xasprintf("%s turns have no known delay, as their wake-ups were not recorded. Those by "
                      "timers, devices and other programs take 'ferv sched record -a'.",
                      printable_count(schedule->unseen_wake_ups).text));
    if (json) {
        quality_print_json(json, &reading->replay.tally, &reading->caveats);
        json_close(json, '}');
    }
    out_flush(&reading->out);
    console_warn_all(&reading->console, &reading->caveats);
}

static struct error *read_schedule(struct reading *reading, const struct settings *settings,
                                   bool as_history)
{
    const struct recording *recording = &reading->replay.recording;
    struct json json;
    struct printing printing = {settings, &reading->out, settings->as_json ? &json : NULL};
    struct schedule schedule;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    bool has_switches =
        schedule_init(&schedule, recording, as_history ? print_turn : NULL, &printing);
    if (has_switches)
        print_schedule(reading, &schedule, printing.json);
    schedule_deinit(&schedule);
    return has_switches
               ? NULL
               : error_remedy(error_new("%s has no context switches", reading->replay.file.name),
                              "Record them with 'ferv sched record'.");
}

static struct error *run_reader(const struct command *command, char **arguments)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    struct reading reading;
    struct error *error = options_parse(command, subcommand_words(arguments), &settings, NULL);
    if (!error) {
        error = reading_open(&reading, &settings.reading);
        error = reading_close(
            &reading,
            error ? error : read_schedule(&reading, &settings, command == &sched_timehist_command));
    }
    filter_deinit(&settings.reading.filter);
    return error;
}

static struct error *run_latency(char **arguments, UNUSED int *exit_code)
{
    return run_reader(&sched_latency_command, arguments);
}

static struct error *run_timehist(char **arguments, UNUSED int *exit_code)
{
    return run_reader(&sched_timehist_command, arguments);
}

const struct command sched_record_command = {
    "sched record",
    "Record context switches and wake-ups",
    "[--] [COMMAND...]",
    {{target_options, offsetof(struct record_request, target)},
     {ring_options, 0},
     {recording_options, 0}},
    run_record,
};

const struct command sched_latency_command = {
    "sched latency",
    "Show how long each thread ran, and waited for a CPU",
    NULL,
    {{input_options, SETTING(reading.input)}, {table_options, 0}, {sched_latency_rows, 0}},
    run_latency,
};

const struct command sched_timehist_command = {
    "sched timehist",
    "Show each turn on a CPU, and who woke whom",
    NULL,
    {{input_options, SETTING(reading.input)},
     {history_options, 0},
     {table_options, 0},
     {sched_timehist_rows, 0}},
    run_timehist,
};
