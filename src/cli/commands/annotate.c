#include "analysis/stacks/scripts.h"
#include "analysis/stacks/wait_sites.h"
#include "cli/annotating.h"
#include "cli/browsing.h"
#include "cli/commands.h"
#include "machine/functions.h"
#include "view/text/annotation_view.h"
#include "view/text/header_view.h"

#define MOST_SITES 10
#define MOST_COMPILED 2

struct settings {
    struct reading_settings reading;
    struct annotating annotating;
    const char *symbol;
    struct screen_settings screen;
    bool as_json;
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
    {0},
};

static struct error *print_site(struct reading *reading, const struct settings *settings,
                                struct annotator *annotator, const struct site *site,
                                struct json *json)
{
    struct annotation annotation;
    struct error *error = annotation_init(&annotation, annotator, site);
    if (!error) {
        struct listing listing;
        listing_init(&listing, &annotation, &settings->annotating.style, &annotator->sources);
        if (json)
            annotation_print_json(json, &listing, annotator->events);
        else
            annotation_print_text(&reading->out, &listing, annotator->events,
                                  text_has_colour(&settings->screen));
        vec_each (problem, &listing.problems)
            vec_push(&reading->caveats, xstrdup(*problem));
        listing_deinit(&listing);
    }
    annotation_deinit(&annotation);
    return error;
}

static struct error *print_sites(struct reading *reading, const struct settings *settings,
                                 struct annotator *annotator, const site_list *sites)
{
    struct json json;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    if (settings->as_json) {
        json_open(&json, NULL, '{');
        json_open(&json, "functions", '[');
    }
    for (size_t i = 0; i < MIN(sites->count, MOST_SITES); i++) {
        struct error *error = print_site(reading, settings, annotator, &sites->items[i],
                                         settings->as_json ? &json : NULL);
        if (error && !i) {
            reading->out.text.count = 0;
            return error;
        }
        if (error)
            vec_push(&reading->caveats, xstrdup(error->message));
        error_destroy(error);
    }
    if (sites->count > MOST_SITES)
        vec_push(&reading->caveats,
                 xasprintf("%zu places match, and only the hottest %d are shown.", sites->count,
                           MOST_SITES));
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
    sites_hottest(&search, 1, sites);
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

static struct error *annotate(struct reading *reading, struct settings *settings)
{
    site_list sites = {0};
    reading->profile.merges_threads = true;
    reading->symbolizer.inlines &= settings->symbol != NULL;
    reading->profile.keeps_stacks =
        settings->reading.critical_path || profile_has_scripts(&reading->profile);
    reading_load(reading, &settings->reading.filter);
    if (settings->reading.critical_path)
        wait_sites_move_to_calls(&reading->profile, &reading->symbolizer);
    struct annotator annotator;
    reading_init_annotator(reading, &settings->reading, &settings->annotating, &annotator);
    struct error *error = find_sites(reading, settings, &sites);
    if (!error && !settings->reading.input.shows_native && profile_has_scripts(&reading->profile) &&
        function_is_of_interpreter(&reading->symbolizer.functions.items[sites.items[0].function]))
        vec_push(&reading->caveats,
                 xstrdup("these are only its samples outside scripts. " NATIVE_ADVICE));
    u64 compiled =
        error || settings->annotating.style.only_lines
            ? 0
            : address_of_compiled(&reading->symbolizer.functions.items[sites.items[0].function]);
    if (compiled && settings->reading.input.shows_native)
        add_machine_code(reading, settings, compiled, &sites);
    struct browser_input input = {
        .annotator = &annotator, .listing_style = settings->annotating.style, .sites = &sites};
    bool has_run = false;
    if (!error && !settings->as_json && screen_is_wanted(&settings->screen))
        error = browse(&input, &reading->console, &reading->caveats, &has_run);
    if (!error && !has_run)
        error = print_sites(reading, settings, &annotator, &sites);
    if (!has_run && !settings->as_json && !settings->reading.input.shows_native &&
        !settings->reading.critical_path && !reading->replay.file.is_stream)
        settings->printed_function = compiled;
    console_warn_all(&reading->console, &reading->caveats);
    annotator_deinit(&annotator);
    vec_deinit(&sites);
    return error;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS, .annotating = ANNOTATING_DEFAULTS};
    struct reading reading;
    char **operands = NULL;
    struct error *error =
        options_parse_mixed(&annotate_command, command_words(arguments), &settings, &operands);
    if (!error && operands && (operands[1] || settings.symbol))
        error = error_remedy(error_usage("annotate takes one name"),
                             "Put quotes around a name that has spaces.");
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
     {event_options, SETTING(reading)},
     {hybrid_options, SETTING(reading.splits_parts)},
     {screen_options, SETTING(screen)},
     {annotating_options, SETTING(annotating)},
     {native_options, SETTING(reading.input.shows_native)},
     {reading_options, SETTING(reading)}},
    run,
};
