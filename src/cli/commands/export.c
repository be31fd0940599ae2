#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/exporting.h"
#include "cli/push_options.h"

#define PUSH_PATIENCE (30 * SECOND)
#define FORMATS "folded, svg, pprof, speedscope, firefox or html"

struct settings {
    struct export_settings export;
    struct push_choice push;
    const char *output;
};

static struct error *set_format(void *field, const char *value)
{
    return (*(const struct export_format **)field = export_format_named(value))
               ? NULL
               : option_expected(FORMATS);
}

static struct error *set_weight(void *field, const char *value)
{
    struct export_settings *export = field;
    export->by_samples = text_equal(value, "samples");
    export->insists_on_periods = text_equal(value, "period");
    return export->by_samples || export->insists_on_periods ? NULL
                                                            : option_expected("period or samples");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'o', "output", "FILE", set_text, SETTING(output), "where to write (default: standard output)",
     0},
    {0, "format", "NAME", set_format, SETTING(export.format),
     FORMATS " (default: by the file's ending, or else folded)", 0},
    {'e', "event", "NAME", set_text, SETTING(export.event),
     "the event (default: the first; in a page or with --push, all)", 0},
    {0, "wall", NULL, set_true, SETTING(export.as_wall_time),
     "time on a CPU and time waiting together", 0},
    {0, "weight", "KIND", set_weight, SETTING(export),
     "period or samples (default: period; for firefox, samples unless the event is time or bytes)",
     0},
    {0},
};

static struct error *choose_format(struct settings *settings)
{
    const struct export_format **chosen = &settings->export.format;
    if (settings->push.settings.url)
        return *chosen || settings->output || settings->export.by_samples
                   ? error_remedy(error_usage("--push cannot go with -o, --format or --weight"),
                                  "It writes no file, and sends both periods and counts.")
                   : NULL;
    settings->output =
        settings->output && text_equal(settings->output, "-") ? NULL : settings->output;
    for (const struct export_format *format = export_formats; format->name && !*chosen; format++)
        array_each (ending, format->endings)
            if (!settings->output || (*ending && text_ends(settings->output, *ending)))
                *chosen = format;
    if (!*chosen)
        return error_remedy(error_usage("the ending of %s names no format", settings->output),
                            "Use .html, .svg, .folded, .pb.gz, .speedscope.json or .firefox.json, "
                            "or give --format.");
    if ((*chosen)->is_binary && !settings->output && isatty(STDOUT_FILENO))
        return error_remedy(error_usage("%s is not text", (*chosen)->name), "Name a file with -o.");
    return NULL;
}

static struct error *push(struct reading *reading, const struct settings *settings)
{
    struct pusher *pusher;
    struct packer packer = {0};
    TRY(pusher_create(&settings->push.settings, (struct window_reader){0}, &pusher));
    struct parcel parcel = {.name = xstrdup(reading->replay.file.name)};
    struct error *error = reading_pack(reading, &settings->export, &packer, &parcel);
    packer_deinit(&packer);
    pusher_add_parcel(pusher, parcel);
    struct push_totals totals = pusher_finish(pusher, PUSH_PATIENCE, &reading->console.diag);
    if (error || totals.sent)
        return error;
    return error_new("%s of %s reached the server", totals.partly_sent ? "only part" : "nothing",
                     reading->replay.file.name);
}

static struct error *deliver(struct reading *reading, struct settings *settings)
{
    TRY(push_choice_settle(&settings->push, &reading->console.diag));
    return settings->push.settings.url
               ? push(reading, settings)
               : reading_export(reading, &settings->export, settings->output);
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.export = EXPORT_DEFAULTS};
    struct reading reading;
    struct error *error = options_parse(&export_command, command_words(arguments), &settings, NULL);
    error = error ? error : choose_format(&settings);
    if (!error) {
        error = reading_open(&reading, &settings.export.reading);
        error = error ? error : deliver(&reading, &settings);
        console_warn_all(&reading.console, &reading.caveats);
        error = reading_close(&reading, error);
    }
    filter_deinit(&settings.export.reading.filter);
    push_choice_deinit(&settings.push);
    annotating_deinit(&settings.export.annotating);
    return error;
}

const struct command export_command = {
    "export",
    "Write a recording as a web page, a flame graph or another tool's file",
    NULL,
    {{input_options, SETTING(export.reading.input)},
     {options, 0},
     {hybrid_options, SETTING(export.reading.splits_parts)},
     {push_options, SETTING(push)},
     {native_options, SETTING(export.reading.input.shows_native)},
     {reading_options, SETTING(export.reading)},
     {annotating_options, SETTING(export.annotating)}},
    run,
};
