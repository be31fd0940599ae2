#include "view/text/script.h"

#include "analysis/verdict/name_caveats.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "view/text/header_view.h"

struct settings {
    struct reading_settings reading;
    struct script_style style;
    bool with_header;
};

static struct error *set_fields(void *field, const char *value)
{
    return field_choice_parse(field, value);
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'F', "fields", "FIELD,...", set_fields, SETTING(style.fields),
     "what to print, or +FIELD and -FIELD to change the default: comm, pid, tid, cpu, time, "
     "period, event, trace, addr, data_src, weight, ip,  "
     "sym, symoff, dso, srcline, brstack, brstacksym",
     0},
    {'G', "hide-call-graph", NULL, set_true, SETTING(style.hides_stacks),
     "print each sample's own place, and no stack", 0},
    {0, "max-stack", "N", set_count, SETTING(style.max_stack),
     "print at most this many frames (default: all)", 0},
    {0, "ns", NULL, set_true, SETTING(style.shows_nanoseconds), "print times to the nanosecond", 0},
    {0, "header", NULL, set_true, SETTING(with_header),
     "first describe the machine and the recording", 0},
    {0},
};

static void print_samples(struct reading *reading, const struct settings *settings,
                          struct unnamed_tally *unnamed)
{
    const struct sample_filter *filter = &settings->reading.filter;
    struct locations *locations = &reading->profile.locations;
    struct symbolizer *symbolizer = &reading->symbolizer;
    struct script_printer printer;
    script_printer_init(
        &printer, (struct script_setup){.out = &reading->out,
                                        .style = &settings->style,
                                        .events = &reading->replay.recording.events,
                                        .locations = locations,
                                        .symbolizer = symbolizer,
                                        .tracing_data = &reading->replay.recording.tracing_data});
    struct record record;
    for (struct thread *thread; !reading->out.failure &&
                                replay_next_in_times(&reading->replay, filter, &record, &thread);) {
        struct context context = context_of(thread, &record);
        if (!filter_accepts_context(filter, &context))
            continue;
        u32 location = locations_find(locations, thread, record_cpu_mode(&record), record.sample.ip,
                                      record.time);
        u32 frame = names_own_frame(symbolizer_name(symbolizer, location));
        if (!filter_accepts_function(filter, symbolizer_function(symbolizer, frame)))
            continue;
        unnamed_add(unnamed, symbolizer_function(symbolizer, frame), record.event,
                    record.sample.period);
        script_print(&printer, thread, &record, location);
    }
    script_printer_deinit(&printer);
}

static struct error *script(struct reading *reading, const struct settings *settings)
{
    const struct recording *recording = &reading->replay.recording;
    unsigned fields =
        field_choice_apply(&settings->style.fields, &recording->events.events.items[0].attr);
    struct unnamed_tally unnamed = {.names = &recording->events,
                                    .folds = !settings->reading.input.shows_native};
    TRY(field_choice_check(&settings->style.fields, &recording->events));
    reading->replay.unwinds = !settings->style.hides_stacks;
    reading->symbolizer.inlines &= reading->replay.unwinds;
    reading->symbolizer.lines = fields & FIELD_SOURCE_LINE;
    if (!(fields & (FIELD_SYMBOL | FIELD_SOURCE_LINE | FIELD_BRANCH_SYMBOLS)) &&
        !reading->replay.unwinds && !settings->reading.filter.symbols.count)
        reading->replay.machine.modules.loader = NULL; /* no file has to be opened */
    reading->replay.modules.wants_source = reading->symbolizer.inlines || reading->symbolizer.lines;
    if (settings->with_header)
        header_print_text(&reading->out, recording);
    print_samples(reading, settings, &unnamed);
    out_flush(&reading->out);
    reading_note_gaps(reading);
    if (fields & FIELD_SYMBOL)
        caveats_of_names(&reading->caveats, &unnamed);
    unnamed_deinit(&unnamed);
    if (!reading->out.failure)
        console_warn_all(&reading->console, &reading->caveats);
    return NULL;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    struct reading reading;
    struct error *error = options_parse(&script_command, command_words(arguments), &settings, NULL);
    if (!error) {
        error = reading_open(&reading, &settings.reading);
        error = reading_close(&reading, error ? error : script(&reading, &settings));
    }
    filter_deinit(&settings.reading.filter);
    return error;
}

const struct command script_command = {
    "script",
    "Print a recording's samples one by one, with their stacks",
    NULL,
    {{input_options, SETTING(reading.input)},
     {options, 0},
     {event_options, SETTING(reading)},
     {native_options, SETTING(reading.input.shows_native)},
     {reading_options, SETTING(reading)}},
    run,
};
