#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/commands/diff_table.h"
#include "cli/text_file.h"
#include "event/waiting.h"
#include "view/html/page.h"
#include "view/text/difference_view.h"

#define USUAL_ROWS 30

struct settings {
    struct reading_settings reading;
    const char *paths[2], *event, *output;
    double limit;
    u64 rows;
    bool as_json, as_wall_time, with_children;
    struct table_request table;
};

struct comparison {
    const struct settings *settings;
    struct reading readings[2];
    struct selection sides[2];
    struct difference difference, waiting;
    bool compares_waiting; /* beside the event */
    string_vec caveats;
};

static struct error *set_limit(void *field, const char *value)
{
    AUTO_FREE char *number = xstrndup(value, strlen(value) - text_ends(value, "%"));
    return text_to_double(number, field) ? NULL : option_expected("a percentage");
}

/* Three letters have a meaning in perf's diff and another in ferv's. The value tells which. */
static struct error *set_by_c(void *field, const char *value)
{
    struct settings *settings = field;
    struct contrast_method method;
    return contrast_method_parse(&method, value) || text_starts(value, "wdiff:") ||
                   text_equal(value, "cycles")
               ? set_contrast(&settings->table, value)
               : add_names(&settings->reading.filter.comms, value);
}

static struct error *set_by_o(void *field, const char *value)
{
    struct settings *settings = field;
    return *value && !value[strspn(value, "0123456789")]
               ? set_ranking_file(&settings->table, value)
               : set_text((void *)&settings->output, value);
}

static struct error *set_by_capital_c(void *field, const char *value)
{
    struct sample_filter *filter = &((struct settings *)field)->reading.filter;
    return value[strspn(value, "0123456789,- \n")] ? add_names(&filter->comms, value)
                                                   : add_cpus(&filter->cpus, value);
}

/* They follow the rows whose letters they take. */
static const struct option letters[] = {
    {'c', NULL, "VALUE", set_by_c, 0, "--compute if that has this value, and else --comms",
     OPTION_RARE},
    {'o', NULL, "VALUE", set_by_o, 0, "--order for a number, and else --output", OPTION_RARE},
    {'C', NULL, "VALUE", set_by_capital_c, 0, "--cpu for numbers, and else --comms", OPTION_RARE},
    {0},
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'e', "event", "NAME", set_text, SETTING(event),
     "only this event (default: the first, and waiting if both have it)", 0},
    {0, "wall", NULL, set_true, SETTING(as_wall_time), "time on a CPU and time waiting together",
     0},
    {0, "children", NULL, set_true, SETTING(with_children),
     "charge a function also for all that it calls", 0},
    {0, "no-children", NULL, set_false, SETTING(with_children),
     "only for its own cost (the default)", 0},
    {'o', "output", "FILE", set_text, SETTING(output),
     "also write a page with a differential flame graph", 0},
    {0, "fail-above", "PERCENT", set_limit, SETTING(limit),
     "exit with 1 if a function really grew by more than this much of the old total; or a wait, of "
     "the old wall time",
     0},
    {'E', "entries", "N", set_count, SETTING(rows), "rows to show (default: 30; in JSON, all)", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {'f', "force", NULL, set_true, SETTING(reading.input.force),
     "read them even if they belong to another user", 0},
    {0},
};

static const struct event *event_of(const struct selection *side)
{
    return &side->events->events.items[side->event];
}

static u32 waiting_event_of(const struct reading *reading)
{
    const struct evlist *events = &reading->replay.recording.events;
    for (u32 i = 0; i < events->events.count; i++)
        if (event_is_waiting(&events->events.items[i]))
            return i;
    return NO_EVENT;
}

/* Returns NULL if the recording's totals are not of what is compared. */
static const struct run_times *times_of(const struct reading *reading,
                                        const struct settings *settings, struct run_times *times)
{
    const struct recording *recording = &reading->replay.recording;
    *times = (struct run_times){.wall = recording->facts[FACT_WALL_TIME],
                                .running = recording->facts[FACT_RUNNING_TIME],
                                .runnable = recording->facts[FACT_RUNNABLE_TIME],
                                .all_blocked = recording->facts[FACT_ALL_BLOCKED_TIME]};
    return recording_knows(recording, FACT_ALL_BLOCKED_TIME) &&
                   !filter_has_times(&settings->reading.filter) && !reading->replay.calls.is_on
               ? times
               : NULL;
}

static void read_samples(struct reading *reading, const struct settings *settings)
{
    bool has_waits = settings->reading.critical_path || waiting_event_of(reading) != NO_EVENT;
    reading->profile.merges_threads = !has_waits;
    reading->profile.keeps_stacks = settings->output || settings->with_children || has_waits;
    reading->symbolizer.inlines &= reading->profile.keeps_stacks;
    reading_load(reading, &settings->reading.filter);
}

static struct error *load(struct comparison *comparison, int side)
{
    const struct settings *settings = comparison->settings;
    struct reading *reading = &comparison->readings[side];
    struct selection *selection = &comparison->sides[side];
    struct run_times room;
    read_samples(reading, settings);
    *selection = (struct selection){&reading->profile,
                                    &reading->symbolizer,
                                    &reading->replay.recording.events,
                                    &settings->reading.filter,
                                    0,
                                    false};
    if (settings->as_wall_time || settings->reading.critical_path)
        TRY(reading_join_wall_time(reading, &selection->event));
    else
        TRY(reading_choose_event(reading, settings->event, &selection->event));
    if (comparison->compares_waiting && event_is_waiting(event_of(selection)))
        selection->event = 0; /* it ran too little to be sampled */
    const struct run_times *times = times_of(reading, settings, &room);
    difference_add(&comparison->difference, selection, side, times);
    if (comparison->compares_waiting) {
        struct selection waits = *selection;
        waits.event = waiting_event_of(reading);
        difference_add(&comparison->waiting, &waits, side, times);
    }
    vec_each (caveat, &reading->caveats)
        vec_push(&comparison->caveats, xasprintf("in %s, %s", settings->paths[side], *caveat));
    if (!comparison->difference.totals[side].samples && !comparison->waiting.totals[side].samples)
        return error_remedy(error_new("%s has no samples to compare", settings->paths[side]),
                            "Record for longer, or loosen the filters.");
    if (settings->with_children && !reading->profile.stacks)
        return error_remedy(error_new("%s has no stacks for --children", settings->paths[side]),
                            "Record it with -g.");
    return NULL;
}

static void choose_waiting(struct comparison *comparison)
{
    const struct settings *settings = comparison->settings;
    bool has[2];
    if (settings->event || settings->as_wall_time || settings->reading.critical_path)
        return;
    for (int side = BEFORE; side <= AFTER; side++) {
        u32 event = waiting_event_of(&comparison->readings[side]);
        has[side] = event != NO_EVENT && event != 0; /* the first is compared in any case */
    }
    comparison->compares_waiting = has[BEFORE] && has[AFTER];
    if (has[BEFORE] != has[AFTER])
        vec_push(&comparison->caveats,
                 xasprintf("waiting is not compared, as %s has none. Record it with --off-cpu.",
                           settings->paths[has[BEFORE] ? AFTER : BEFORE]));
}

static struct difference_view view_of(const struct comparison *comparison)
{
    return (struct difference_view){&comparison->difference, event_of(comparison->sides),
                                    comparison->compares_waiting ? &comparison->waiting : NULL};
}

static struct error *check_events(const struct comparison *comparison)
{
    const struct event *a = event_of(&comparison->sides[BEFORE]),
                       *b = event_of(&comparison->sides[AFTER]);
    return events_are_alike(a, b) ? NULL : incomparable(a, b);
}

static struct error *write_page(struct comparison *comparison)
{
    const struct settings *settings = comparison->settings;
    AUTO_FREE char *title =
        xasprintf("%s against %s", settings->paths[AFTER], settings->paths[BEFORE]);
    AUTO_CLOSE int file = -1;
    TRY(text_file_open(settings->output, &file));
    struct timeline timeline;
    struct out out = {.fd = file};
    timeline_init(&timeline, NAMING_BY_TEXT);
    timeline_add(&timeline, &comparison->sides[BEFORE], "before");
    timeline_add(&timeline, &comparison->sides[AFTER], "after");
    struct difference_view view = view_of(comparison);
    page_write_difference(&out, title, &timeline, &view, &comparison->caveats);
    timeline_deinit(&timeline);
    return out_finish(&out);
}

static void print(struct comparison *comparison)
{
    const struct settings *settings = comparison->settings;
    struct difference_view view = view_of(comparison);
    struct json json;
    json_init(&json, &comparison->readings[AFTER].out, JSON_ROW_A_LINE);
    if (settings->as_json) {
        json_open(&json, NULL, '{');
        difference_print_json(&json, &view, settings->rows ? settings->rows : SIZE_MAX);
        json_strings(&json, "warnings", &comparison->caveats);
        json_close(&json, '}');
    } else {
        difference_print_text(json.out, &view, settings->rows ? settings->rows : USUAL_ROWS);
    }
    out_flush(json.out);
    console_warn_all(&comparison->readings[AFTER].console, &comparison->caveats);
}

static struct error *check_delay(const struct difference *difference, const char *name,
                                 double delay, double limit)
{
    double growth = difference_delay_growth(difference, delay);
    return growth > limit ? error_new("the waiting in %s grew by %s, or %.1f%% of the old wall "
                                      "time, which is above the limit of %g%%",
                                      name, printable_duration((u64)delay).text, growth, limit)
                          : NULL;
}

static struct error *check_limit(const struct difference *difference, double limit)
{
    const struct wait_change *wait = difference_main_wait(difference);
    if (wait) /* rather than one of its callers */
        TRY(check_delay(difference, wait->key.site, wait->delay, limit));
    vec_each (function, &difference->functions) {
        double growth = difference_running_growth(difference, function);
        if (growth > limit)
            return error_new("%s grew by %.1f%% of the old total, which is above the limit of %g%%",
                             function->key.name, growth, limit);
        TRY(check_delay(difference, function->key.name, function->delay, limit));
    }
    return NULL;
}

static struct error *compare(struct comparison *comparison)
{
    const struct settings *settings = comparison->settings;
    choose_waiting(comparison);
    TRY(load(comparison, BEFORE));
    TRY(load(comparison, AFTER));
    TRY(check_events(comparison));
    difference_judge(&comparison->difference);
    difference_judge(&comparison->waiting);
    if (settings->output)
        TRY(write_page(comparison));
    print(comparison);
    if (settings->limit < 0)
        return NULL;
    TRY(check_limit(&comparison->waiting, settings->limit));
    return check_limit(&comparison->difference, settings->limit);
}

static struct error *open_and_compare(struct settings *settings)
{
    AUTO_FREE struct comparison *comparison = xzalloc(1, sizeof(*comparison));
    struct error *error = NULL;
    comparison->settings = settings;
    difference_init(&comparison->difference, settings->with_children);
    difference_init(&comparison->waiting, settings->with_children);
    for (int side = BEFORE; side <= AFTER; side++) {
        settings->reading.input.path = settings->paths[side];
        error = error_first(error, reading_open(&comparison->readings[side], &settings->reading));
    }
    error = error ? error : compare(comparison);
    array_each (reading, comparison->readings)
        error = reading_close(reading, error);
    difference_deinit(&comparison->difference);
    difference_deinit(&comparison->waiting);
    string_vec_deinit(&comparison->caveats);
    return error;
}

static bool wants_table(const struct settings *settings, char **arguments, char **names)
{
    const struct baseline_style *style = &settings->table.style;
    bool asks_for_judgement = settings->output || settings->limit >= 0 || settings->as_json;
    return settings->table.is_wanted || style->omits_new || style->shows_periods ||
           style->shows_formula || style->is_bare || (names && names[1] && names[2]) ||
           (is_called_perf(arguments) && !asks_for_judgement);
}

static struct error *print_table(struct settings *settings, char **names)
{
    struct table_request *table = &settings->table;
    if (settings->output || settings->limit >= 0)
        return error_remedy(error_usage("%s is not for perf's table, which judges nothing",
                                        settings->output ? "a page" : "--fail-above"),
                            "Give two recordings, and none of that table's options.");
    table->as_json = settings->as_json;
    table->as_wall_time = settings->as_wall_time || settings->reading.critical_path;
    table->report.with_children = table->report.ranks_by_children = settings->with_children;
    table->style.most_rows = settings->rows;
    settings->reading.event = settings->event;
    char *pair[] = {(char *)settings->paths[BEFORE], (char *)settings->paths[AFTER], NULL};
    return diff_table_print(table, &settings->reading, names && names[1] ? names : pair);
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS,
                                .paths = {DEFAULT_RECORDING ".old", DEFAULT_RECORDING},
                                .limit = -1,
                                .table = TABLE_REQUEST_DEFAULTS};
    char **names = NULL;
    struct error *error =
        options_parse_mixed(&diff_command, command_words(arguments), &settings, &names);
    if (!error && settings.as_wall_time && settings.event)
        error = error_remedy(error_usage("--wall does not take -e"), "It is of all of the time.");
    if (!error && names && names[1])
        memcpy(settings.paths, names, sizeof(settings.paths));
    else if (!error && names) /* as in perf */
        settings.paths[AFTER] = names[0];
    if (!error)
        error = wants_table(&settings, arguments, names) ? print_table(&settings, names)
                                                         : open_and_compare(&settings);
    filter_deinit(&settings.reading.filter);
    return error;
}

const struct command diff_command = {
    "diff",
    "Compare two recordings (default: perf.data.old and perf.data), function by function",
    "[OLD NEW...]",
    {{options, 0},
     {native_options, SETTING(reading.input.shows_native)},
     {diff_table_options, SETTING(table)},
     {reading_options, SETTING(reading)},
     {letters, 0}},
    run,
};
