#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/text_file.h"
#include "event/hybrid/parts.h"
#include "view/html/page.h"
#include "view/text/difference_view.h"

#define USUAL_ROWS 30

struct settings {
    struct reading_settings reading;
    const char *paths[2], *event, *output;
    double limit;
    u64 rows;
    bool as_json;
};

struct comparison {
    const struct settings *settings;
    struct reading readings[2];
    struct selection sides[2];
    struct difference difference;
    string_vec caveats;
};

static struct error *set_limit(void *field, const char *value)
{
    AUTO_FREE char *number = xstrndup(value, strlen(value) - text_ends(value, "%"));
    return text_to_double(number, field) ? NULL : option_expected("a percentage");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'e', "event", "NAME", set_text, SETTING(event), "the event (default: the first)", 0},
    {'o', "output", "FILE", set_text, SETTING(output),
     "also write a page with a differential flame graph", 0},
    {0, "fail-above", "PERCENT", set_limit, SETTING(limit),
     "exit with 1 if a function really grew by more than this much of the old total", 0},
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

static struct error *load(struct comparison *comparison, int side)
{
    const struct settings *settings = comparison->settings;
    struct reading *reading = &comparison->readings[side];
    struct selection *selection = &comparison->sides[side];
    reading->profile.merges_threads = true;
    reading->profile.keeps_stacks = settings->output;
    reading->symbolizer.inlines &= reading->profile.keeps_stacks;
    reading_load(reading, &settings->reading.filter);
    *selection = (struct selection){&reading->profile,
                                    &reading->symbolizer,
                                    &reading->replay.recording.events,
                                    &settings->reading.filter,
                                    0,
                                    false};
    TRY(reading_choose_event(reading, settings->event, &selection->event));
    difference_add(&comparison->difference, selection, side);
    vec_each (caveat, &reading->caveats)
        vec_push(&comparison->caveats, xasprintf("in %s, %s", settings->paths[side], *caveat));
    return comparison->difference.totals[side].samples
               ? NULL
               : error_remedy(error_new("%s has no samples to compare", settings->paths[side]),
                              "Record for longer, or loosen the filters.");
}

static struct error *check_events(const struct comparison *comparison)
{
    const struct event *a = event_of(&comparison->sides[BEFORE]),
                       *b = event_of(&comparison->sides[AFTER]);

    bool by_name =
        a->attr.type == PERF_TYPE_TRACEPOINT ||
        (a->attr.type == PERF_TYPE_SOFTWARE && a->attr.config == PERF_COUNT_SW_BPF_OUTPUT);
    bool is_same = a->part || b->part ? parts_measure_the_same(a, b)
                                      : a->attr.type == b->attr.type &&
                                            (by_name ? text_equal(a->name, b->name)
                                                     : a->attr.config == b->attr.config &&
                                                           a->attr.config1 == b->attr.config1);
    if (is_same && a->attr.exclude_kernel == b->attr.exclude_kernel &&
        a->attr.exclude_user == b->attr.exclude_user)
        return NULL;
    return error_remedy(
        error_new("the recordings are of different events, %s and %s", a->name, b->name),
        "Record both with the same -e and privilege, or choose a shared event with -e.");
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
    page_write_difference(&out, title, &timeline, &comparison->difference,
                          event_of(comparison->sides), &comparison->caveats);
    timeline_deinit(&timeline);
    return out_finish(&out);
}

static void print(struct comparison *comparison)
{
    const struct settings *settings = comparison->settings;
    struct json json;
    json_init(&json, &comparison->readings[AFTER].out, JSON_ROW_A_LINE);
    if (settings->as_json) {
        json_open(&json, NULL, '{');
        difference_print_json(&json, &comparison->difference, event_of(comparison->sides),
                              settings->rows ? settings->rows : SIZE_MAX);
        json_strings(&json, "warnings", &comparison->caveats);
        json_close(&json, '}');
    } else {
        difference_print_text(json.out, &comparison->difference, event_of(comparison->sides),
                              settings->rows ? settings->rows : USUAL_ROWS);
    }
    out_flush(json.out);
    console_warn_all(&comparison->readings[AFTER].console, &comparison->caveats);
}

static struct error *compare(struct comparison *comparison)
{
    const struct settings *settings = comparison->settings;
    TRY(load(comparison, BEFORE));
    TRY(load(comparison, AFTER));
    TRY(check_events(comparison));
    difference_judge(&comparison->difference);
    if (settings->output)
        TRY(write_page(comparison));
    print(comparison);
    vec_each (function, &comparison->difference.functions) {
        double growth = difference_growth(&comparison->difference, function->costs);
        if (function->is_real && settings->limit >= 0 && growth > settings->limit)
            return error_new("%s grew by %.1f%% of the old total, which is above the limit of %g%%",
                             function->key.name, growth, settings->limit);
    }
    return NULL;
}

static struct error *open_and_compare(struct settings *settings)
{
    AUTO_FREE struct comparison *comparison = xzalloc(1, sizeof(*comparison));
    struct error *error = NULL;
    comparison->settings = settings;
    for (int side = BEFORE; side <= AFTER; side++) {
        settings->reading.input.path = settings->paths[side];
        error = error_first(error, reading_open(&comparison->readings[side], &settings->reading));
    }
    error = error ? error : compare(comparison);
    array_each (reading, comparison->readings)
        error = reading_close(reading, error);
    difference_deinit(&comparison->difference);
    string_vec_deinit(&comparison->caveats);
    return error;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS,
                                .paths = {DEFAULT_RECORDING ".old", DEFAULT_RECORDING},
                                .limit = -1};
    char **names = NULL;
    struct error *error =
        options_parse_mixed(&diff_command, command_words(arguments), &settings, &names);
    if (!error && names && names[1] && names[2])
        error = error_remedy(error_usage("diff takes two recordings"),
                             "Give the old one, and then the new.");
    if (!error && names && names[1])
        memcpy(settings.paths, names, sizeof(settings.paths));
    else if (!error && names) /* as in perf */
        settings.paths[AFTER] = names[0];
    error = error ? error : open_and_compare(&settings);
    filter_deinit(&settings.reading.filter);
    return error;
}

const struct command diff_command = {
    "diff",
    "Compare two recordings (default: perf.data.old and perf.data), function by function",
    "[OLD NEW]",
    {{options, 0}, {reading_options, SETTING(reading)}},
    run,
};
