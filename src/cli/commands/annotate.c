#include <elf.h>

#include "analysis/stacks/scripts.h"
#include "analysis/stacks/wait_sites.h"
#include "cli/annotating.h"
#include "cli/browsing.h"
#include "cli/commands.h"
#include "cli/records/dumping.h"
#include "cli/table/event_groups.h"
#include "machine/functions.h"
#include "view/listing/perf_layouts.h"
#include "view/text/annotation_view.h"
#include "view/text/header_view.h"

#define MOST_SITES 10
#define MOST_COMPILED 2
#define NO_TYPES                                                                                   \
    "the types of the data that instructions touch are not worked out. 'ferv mem report' names "   \
    "variables."

struct settings {
    struct reading_settings reading;
    struct dump_settings dump;
    struct annotating annotating;
    const char *symbol;
    struct screen_settings screen;
    double percent_limit; /* negative if none is given */
    enum answer joins_groups;
    bool as_json, as_perf, as_screen, sums_lines;
    bool skips_missing, is_quiet;
    /* The address of a virtual machine's function whose lines have been printed; or 0. */
    u64 printed_function;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'s', "symbol", "NAME", set_text, SETTING(symbol),
     "the function, which may be inlined; a part of its name will do (default: the hottest)", 0},
    {'l', "lines", NULL, set_true, SETTING(annotating.style.only_lines),
     "show only the source, with the cost of each line", 0},
    {'n', "show-nr-samples", NULL, set_true, SETTING(annotating.style.shows_samples),
     "show samples, and not shares", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0, "percent-limit", "PERCENT", set_percent, SETTING(percent_limit),
     "every function that has at least this share, and not only the hottest", OPTION_NEWER},
    {0, "stdio2", NULL, set_true, SETTING(as_screen),
     "print text as on perf's screen, with labels and arrows", OPTION_RARE},
    {0, "print-line", NULL, set_true, SETTING(sums_lines),
     "print perf's plain layout, and first the costs of the source lines", OPTION_RARE},
    {'P', "full-paths", NULL, set_true, SETTING(annotating.style.shows_full_paths),
     "show files with their folders", OPTION_RARE},
    {0, "show-total-period", NULL, set_true, SETTING(annotating.style.shows_period),
     "show event counts, and not shares", OPTION_RARE},
    {0, "skip-missing", NULL, set_true, SETTING(skips_missing),
     "pass over a function whose code is not at hand, and say nothing", OPTION_RARE},
    {0, "group", NULL, say_yes, SETTING(joins_groups),
     "show events side by side in perf's layouts too", OPTION_RARE},
    {0, "no-group", NULL, say_no, SETTING(joins_groups), "in those, give each event a listing",
     OPTION_RARE},
    {'q', "quiet", NULL, set_true, SETTING(is_quiet), "print no warnings", OPTION_RARE},
    MOOT('v', "verbose", NULL, "all that is missing is said anyway"),
    ALWAYS(0, "skip-empty", NULL, "an event that has no samples gets no listing"),
    LACKING(0, "data-type", "NAME", NO_TYPES, OPTION_ATTACHED),
    LACKING(0, "code-with-type", NULL, NO_TYPES),
    LACKING(0, "type-stat", NULL, NO_TYPES),
    LACKING(0, "insn-stat", NULL, NO_TYPES),
    {0},
};

static bool has_perfs_layout(const struct settings *settings)
{
    return settings->as_screen || settings->sums_lines || (settings->as_perf && !settings->as_json);
}

/* And not only the hottest function, or those that have a name. */
static bool wants_all(const struct settings *settings)
{
    return !settings->symbol && (settings->percent_limit >= 0 || has_perfs_layout(settings));
}

/* Returns whether any of them has samples there. */
static bool choose_columns(struct perf_listing *view, u32 leader, const u32_vec *members)
{
    const struct annotation *annotation = view->listing->annotation;
    u64 samples = 0;
    view->columns.count = 0;
    for (size_t i = 0; i <= members->count; i++) {
        vec_each (column, &annotation->columns) {
            if (column->event != (i ? members->items[i - 1] : leader))
                continue;
            vec_push(&view->columns, (u32)(column - annotation->columns.items));
            samples += column->own.samples;
        }
    }
    return samples;
}

static void print_as_perf(struct reading *reading, const struct settings *settings,
                          struct listing *listing)
{
    const struct evlist *events = &reading->replay.recording.events;
    struct perf_listing view = {.listing = listing,
                                .events = events,
                                .has_colour = text_has_colour(&settings->screen),
                                .spaces_operands = reading->replay.arch->elf_machine != EM_X86_64,
                                .sums_lines = settings->sums_lines};
    u32_vec members = {0};
    for (u32 event = 0; event < events->events.count; event++)
        if (event_leads_table(settings->joins_groups, true, events, event, &members) &&
            choose_columns(&view, event, &members))
            (settings->as_screen ? perf_listing_print_screen
                                 : perf_listing_print_plain)(&reading->out, &view);
    vec_deinit(&members);
    vec_deinit(&view.columns);
}

static void print_annotation(struct reading *reading, const struct settings *settings,
                             struct annotator *annotator, const struct annotation *annotation,
                             struct json *json)
{
    struct listing listing;
    listing_init(&listing, annotation, &settings->annotating.style, &annotator->sources);
    if (settings->as_json)
        annotation_print_json(json, &listing, annotator->events);
    else if (has_perfs_layout(settings) && !annotation->is_script)
        print_as_perf(reading, settings, &listing);
    else
        annotation_print_text(&reading->out, &listing, annotator->events,
                              text_has_colour(&settings->screen));
    vec_each (problem, &listing.problems)
        if (!wants_all(settings) || !string_vec_contains(&reading->caveats, *problem))
            vec_push(&reading->caveats, xstrdup(*problem));
    listing_deinit(&listing);
}

static bool passes_limit(const struct settings *settings, const struct annotation *annotation)
{
    vec_each (column, &annotation->columns)
        if (percent_of(column->own.period, column->whole.period) >= settings->percent_limit)
            return true;
    return false;
}

/* What became of the sites that were to be printed. */
struct outcome {
    size_t printed, missing;
    struct error *first_failure;
};

static void print_each(struct reading *reading, const struct settings *settings,
                       struct annotator *annotator, const site_list *sites, struct json *json,
                       struct outcome *outcome)
{
    size_t count = wants_all(settings) ? sites->count : MIN(sites->count, MOST_SITES);
    bool goes_on = true;
    for (size_t i = 0; i < count && goes_on && !reading->out.failure; i++) {
        struct annotation annotation;
        struct error *error = annotation_init(&annotation, annotator, &sites->items[i]);
        if (!error && passes_limit(settings, &annotation)) {
            print_annotation(reading, settings, annotator, &annotation, json);
            outcome->printed++;
        } else if (!error) {
            goes_on = annotation.columns.count > 1; /* they are ranked by the first event */
        } else if (wants_all(settings) || (!i && !settings->skips_missing)) {
            goes_on = wants_all(settings);
            outcome->missing++;
            outcome->first_failure = error_first(outcome->first_failure, TAKE(error));
        } else if (!settings->skips_missing) {
            vec_push(&reading->caveats, xstrdup(error->message));
        }
        error_destroy(error);
        annotation_deinit(&annotation);
    }
    if (count < sites->count && !outcome->first_failure)
        vec_push(&reading->caveats,
                 xasprintf("%zu places match, and only the hottest %d are shown.", sites->count,
                           MOST_SITES));
}

static struct error *print_sites(struct reading *reading, const struct settings *settings,
                                 struct annotator *annotator, const site_list *sites)
{
    struct json json;
    struct outcome outcome = {0};
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    if (settings->as_json) {
        json_open(&json, NULL, '{');
        json_open(&json, "functions", '[');
    }
    print_each(reading, settings, annotator, sites, &json, &outcome);
    if (outcome.missing && !outcome.printed && !settings->skips_missing) {
        reading->out.text.count = 0;
        return outcome.first_failure;
    }
    if (outcome.missing && !settings->skips_missing)
        vec_push(&reading->caveats, xasprintf("functions left out: %zu. The first is because %s.",
                                              outcome.missing, outcome.first_failure->message));
    if (sites->count && !outcome.printed && settings->percent_limit > 0)
        vec_push(&reading->caveats, xstrdup("no function reaches --percent-limit."));
    error_destroy(outcome.first_failure);
    if (settings->as_json) {
        json_close(&json, ']');
        quality_print_json(&json, &reading->replay.tally, &reading->caveats);
        json_close(&json, '}');
    }
    out_flush(&reading->out);
    return NULL;
}

static struct error *find_sites(struct reading *reading, const struct settings *settings,
                                site_list *sites)
{
    struct site_search search = {&reading->profile, &reading->symbolizer, &settings->reading.filter,
                                 profile_first_event(&reading->profile)};
    if (settings->symbol)
        return sites_named(&search, settings->symbol, sites);
    sites_hottest(&search, wants_all(settings) ? SIZE_MAX : 1, sites);
    return sites->count ? NULL
                        : error_remedy(error_new("%s has no samples in a known function",
                                                 reading->replay.file.name),
                                       "'ferv report' shows what it has.");
}

/* 0 unless it is a virtual machine's. */
static u64 address_of_compiled(const struct function *function)
{
    return function_is_script(function) && module_is_vm(function->module)
               ? interpreted_address_in(function->module, function->key.start)
               : 0;
}

static void add_machine_code(struct reading *reading, const struct settings *settings, u64 address,
                             site_list *sites)
{
    struct symbolizer *symbolizer = &reading->symbolizer;
    struct site_search search = {&reading->profile, symbolizer, &settings->reading.filter,
                                 profile_first_event(&reading->profile)};
    for (u32 location = 0; location < reading->profile.locations.all.count; location++)
        symbolizer_name(symbolizer, location);
    for (u32 id = 0; id < symbolizer->functions.count; id++)
        if (address_of_compiled(&symbolizer->functions.items[id]) == address)
            sites_of_compiled(&search, id, sites);
}

/* Folding has dropped the frames of machine code, so this is a second reading. */
static struct error *print_machine_code(struct reading *reading, struct settings *settings)
{
    site_list sites = {0};
    struct annotator annotator;
    reading->profile.merges_threads = reading->profile.keeps_stacks = true;
    reading_load(reading, &settings->reading.filter);
    reading_init_annotator(reading, &settings->reading, &settings->annotating, &annotator);
    add_machine_code(reading, settings, settings->printed_function, &sites);
    sites.count = MIN(sites.count, MOST_COMPILED);
    struct error *error = print_sites(reading, settings, &annotator, &sites);
    annotator_deinit(&annotator);
    vec_deinit(&sites);
    return error;
}

static bool wants_browser(const struct settings *settings)
{
    return screen_is_wanted(&settings->screen) && !settings->as_json && !settings->as_screen &&
           !settings->sums_lines && settings->percent_limit < 0 && settings->joins_groups != NO;
}

static struct error *annotate(struct reading *reading, struct settings *settings)
{
    reading->replay.modules.vmlinux = settings->annotating.vmlinux;
    if (dump_is_wanted(&settings->dump)) {
        reading_dump(reading, &settings->dump);
        return NULL;
    }
    site_list sites = {0};
    reading->profile.merges_threads = true;
    reading->symbolizer.omits_parameters = settings->as_perf;
    reading->symbolizer.inlines &= settings->symbol != NULL;
    reading->profile.keeps_stacks =
        settings->reading.critical_path || profile_has_scripts(&reading->profile);
    reading_load(reading, &settings->reading.filter);
    if (settings->reading.critical_path)
        wait_sites_move_to_calls(&reading->profile, &reading->symbolizer);
    struct annotator annotator;
    reading_init_annotator(reading, &settings->reading, &settings->annotating, &annotator);
    struct error *error = find_sites(reading, settings, &sites);
    bool has_no_samples = error;
    if (!error && !settings->reading.input.shows_native && profile_has_scripts(&reading->profile) &&
        function_is_of_interpreter(&reading->symbolizer.functions.items[sites.items[0].function]))
        vec_push(&reading->caveats,
                 xstrdup("these are only its samples outside scripts. " NATIVE_ADVICE));
    u64 compiled =
        error || settings->annotating.style.only_lines || wants_all(settings)
            ? 0
            : address_of_compiled(&reading->symbolizer.functions.items[sites.items[0].function]);
    if (compiled && settings->reading.input.shows_native)
        add_machine_code(reading, settings, compiled, &sites);
    struct browser_input input = {
        .annotator = &annotator, .listing_style = settings->annotating.style, .sites = &sites};
    bool has_run = false;
    if (!error && wants_browser(settings))
        error = browse(&input, &reading->console, &reading->caveats, &has_run);
    if (!error && !has_run)
        error = print_sites(reading, settings, &annotator, &sites);
    if (!has_run && !settings->as_json && !settings->reading.input.shows_native &&
        !settings->reading.critical_path && !reading->replay.file.is_stream)
        settings->printed_function = compiled;
    if (has_no_samples && settings->as_perf) { /* which is no failure to perf */
        vec_push(&reading->caveats, xasprintf("%s. %s", error->message, error->remedy));
        error_destroy(TAKE(error));
    }
    if (!settings->is_quiet)
        console_warn_all(&reading->console, &reading->caveats);
    annotator_deinit(&annotator);
    vec_deinit(&sites);
    return error;
}

static struct error *choose_layout(struct settings *settings)
{
    bool *only_lines = &settings->annotating.style.only_lines;
    if (settings->as_perf && !settings->as_json && *only_lines) { /* perf's -l */
        settings->sums_lines = true;
        *only_lines = false;
    }
    if (settings->as_screen + settings->sums_lines + (settings->as_json || *only_lines) > 1)
        return error_remedy(
            error_usage("--stdio2 and --print-line are layouts, which take no other"),
            "Leave out --json, -l or one of the two.");
    if (settings->as_json && dump_is_wanted(&settings->dump))
        return error_remedy(error_usage("-D does not take --json"),
                            "'ferv data convert --to-json' writes each sample as JSON.");
    if (settings->joins_groups == NO && !has_perfs_layout(settings))
        return error_remedy(error_usage("this layout always has the events side by side"),
                            "Choose one with -e, or use --stdio2.");
    return NULL;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS,
                                .annotating = ANNOTATING_DEFAULTS,
                                .percent_limit = -1,
                                .as_perf = is_called_perf(arguments)};
    struct reading reading;
    char **operands = NULL;
    struct error *error =
        options_parse_mixed(&annotate_command, command_words(arguments), &settings, &operands);
    if (!error && operands && (operands[1] || settings.symbol))
        error = error_remedy(error_usage("annotate takes one name"),
                             "Put quotes around a name that has spaces.");
    if (!error)
        error = choose_layout(&settings);
    if (!error) {
        settings.symbol = operands ? operands[0] : settings.symbol;
        error = reading_open(&reading, &settings.reading);
        error = reading_close(&reading, error ? error : annotate(&reading, &settings));
    }
    if (!error && settings.printed_function) {
        settings.reading.input.shows_native = true;
        error = reading_open(&reading, &settings.reading);
        error = reading_close(&reading, error ? error : print_machine_code(&reading, &settings));
    }
    filter_deinit(&settings.reading.filter);
    annotating_deinit(&settings.annotating);
    return error;
}

const struct command annotate_command = {
    "annotate",
    "Show a function's source and instructions, each with its cost",
    "[SYMBOL]",
    {{input_options, SETTING(reading.input)},
     {options, 0},
     {dump_options, SETTING(dump)},
     {event_options, SETTING(reading)},
     {hybrid_options, SETTING(reading.splits_parts)},
     {screen_options, SETTING(screen)},
     {annotating_options, SETTING(annotating)},
     {native_options, SETTING(reading.input.shows_native)},
     {reading_options, SETTING(reading)}},
    run,
};
