#include "base/text.h"
#include "capture/ibs.h"
#include "capture/perf/memory_events.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/recording.h"
#include "cli/rows/family_rows.h"
#include "event/parse.h"
#include "view/text/access_view.h"
#include "view/text/header_view.h"

#define USUAL_LEAST_LATENCY 30

struct settings {
    struct record_request request;
    struct memory_choice choice;
    struct reading_settings reading;
    u32 keys;
    bool as_json;
};

static struct error *set_type(void *field, const char *value)
{
    struct memory_choice *choice = field;
    bool is_both = text_equal(value, "load,store") || text_equal(value, "store,load");
    choice->loads = is_both || text_equal(value, "load");
    choice->stores = is_both || text_equal(value, "store");
    return choice->loads || choice->stores ? NULL : option_expected("load, store or load,store");
}

static struct error *set_keys(void *field, const char *value)
{
    return access_keys_parse(field, value);
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option record_options[] = {
    {0, "type", "KIND", set_type, SETTING(choice),
     "on Intel: load, store or load,store (the default)", 0},
    {0, "ldlat", "CYCLES", set_count, SETTING(choice.least_latency),
     "on Intel: only loads that take this long (default: 30)", 0},
    {0},
};

static const struct option report_options[] = {
    {'s', "sort", "KEY,...", set_keys, SETTING(keys),
     "print one whole table, by some of mem, local_weight, sym, dso, symbol_daddr, dso_daddr, "
     "comm, snoop, tlb, locked, pmu",
     0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0, "stdio", NULL, set_nothing, 0, "print text, as is always done", 0},
    {0},
};

static void note_fallback(const struct negotiator *negotiator)
{
    enum privilege lacking = ibs_obstacle(negotiator->is_cpu_wide);
    AUTO_FREE char *obstacle = permits_obstacle(negotiator->permits, lacking);
    if (lacking == PRIVILEGE_PRECISION)
        diag_note(negotiator->diag,
                  "this machine cannot sample loads and stores, which takes Intel's PEBS or AMD's "
                  "IBS: recording page faults and their addresses instead");
    else
        diag_note(
            negotiator->diag,
            "recording page faults and their addresses in place of loads and stores, as %s. %s",
            obstacle, permits_remedy(negotiator->permits, lacking));
}

static struct error *choose_events(struct settings *settings, const struct diag *diag)
{
    struct record_request *request = &settings->request;
    struct permits permits = permits_read();
    struct negotiator negotiator = {&permits, diag, event_probe_group,
                                    target_is_cpu_wide(&request->target)};
    pmu_list pmus = {0};
    if (request->events.events.count)
        return NULL;
    pmus_read(&pmus);
    AUTO_FREE char *text = memory_events_for(&pmus, &settings->choice);
    bool works = text && memory_events_work(&pmus, &negotiator);
    pmus_deinit(&pmus);
    if (works)
        return evlist_parse(&request->events, text);
    if (!sampler_avoids_perf(SAMPLER_AUTO)) /* or else the refusal will be the news */
        note_fallback(&negotiator);
    request->sampling.with_weights = false;
    if (!request->sampling.frequency && !request->sampling.period)
        request->sampling.period = 1;
    return evlist_parse(&request->events, "page-faults");
}

static struct error *run_record(char **arguments, int *exit_code)
{
    struct settings settings = {
        .request = {.sampling = {.with_addresses = true, .with_weights = true},
                    .output = DEFAULT_RECORDING,
                    .command_line = arguments},
        .choice = {true, true, USUAL_LEAST_LATENCY}};
    struct console console;
    char **command = NULL;
    struct error *error =
        options_parse(&mem_record_command, subcommand_words(arguments), &settings, &command);
    settings.request.target.command = command;
    console_init(&console);
    error = error ? error : choose_events(&settings, &console.diag);
    error = error ? error : recording_make(&settings.request, &console, exit_code);
    console_deinit(&console);
    record_request_deinit(&settings.request);
    return error;
}

static struct error *report(struct reading *reading, const struct settings *settings)
{
    struct accesses accesses;
    accesses_init(&accesses, &reading->replay.recording.events, &settings->reading.filter,
                  &reading->profile.locations, &reading->symbolizer);
    struct json json;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    struct record record;
    reading->replay.unwinds = reading->symbolizer.inlines = false;
    for (struct thread *thread;
         replay_next_in_times(&reading->replay, &settings->reading.filter, &record, &thread);)
        if (accesses.events->events.items[record.event].attr.sample_type & PERF_SAMPLE_DATA_SRC)
            accesses_add(&accesses, thread, &record);
    if (!accesses.rows.count)
        return error_remedy(
            error_new("%s has no samples of memory accesses", reading->replay.file.name),
            "Record them with 'ferv mem record', or loosen the filters.");
    reading_note_gaps(reading);
    if (settings->as_json) {
        json_open(&json, NULL, '{');
        json_open(&json, "events", '[');
    }
    accesses_print(&reading->out, settings->as_json ? &json : NULL, &accesses, settings->keys);
    if (settings->as_json) {
        json_close(&json, ']');
        quality_print_json(&json, &reading->replay.tally, &reading->caveats);
        json_close(&json, '}');
    }
    out_flush(&reading->out);
    console_warn_all(&reading->console, &reading->caveats);
    accesses_deinit(&accesses);
    return NULL;
}

static struct error *run_report(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    struct reading reading;
    struct error *error =
        options_parse(&mem_report_command, subcommand_words(arguments), &settings, NULL);
    if (!error) {
        error = reading_open(&reading, &settings.reading);
        error = reading_close(&reading, error ? error : report(&reading, &settings));
    }
    filter_deinit(&settings.reading.filter);
    return error;
}

const struct command mem_record_command = {
    "mem record",
    "Sample loads and stores, or else page faults, with their addresses",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)},
     {record_options, 0},
     {sampling_options, SETTING(request)},
     {stack_options, SETTING(request.sampling)},
     {recording_options, SETTING(request)}},
    run_record,
};

const struct command mem_report_command = {
    "mem report",
    "Show those by memory level, latency, function and data",
    NULL,
    {{input_options, SETTING(reading.input)},
     {report_options, 0},
     {event_options, SETTING(reading)},
     {hybrid_options, SETTING(reading.splits_parts)},
     {reading_options, SETTING(reading)},
     {mem_report_rows, 0}},
    run_report,
};
