#include "base/printable.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "event/hybrid/parts.h"
#include "view/text/header_view.h"

struct settings {
    struct reading_settings reading;
    bool with_rate, with_attr, as_json;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'F', "freq", NULL, set_true, SETTING(with_rate), "add each event's sampling rate", 0},
    {'v', "verbose", NULL, set_true, SETTING(with_attr), "add all of each event's settings", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0},
};

static const char *rate_name(const struct perf_event_attr *attr)
{
    return attr->freq ? "sample_freq" : "sample_period";
}

static void print_text(struct out *out, const struct settings *settings,
                       const struct evlist *events)
{
    vec_each (event, &events->events) {
        printable_put(&out->text, event_recorded_name(event));
        if (settings->with_attr) {
            buffer_text(&out->text, ": ");
            attr_put_text(&out->text, &event->attr);
        } else if (settings->with_rate) {
            buffer_printf(&out->text, ": %s=%llu", rate_name(&event->attr),
                          event->attr.sample_period);
        }
        out_newline(out);
    }
}

static void print_json(struct out *out, const struct evlist *events)
{
    struct json json;
    json_init(&json, out, JSON_ROW_A_LINE);
    json_open(&json, NULL, '{');
    json_open(&json, "events", '[');
    vec_each (event, &events->events) {
        json_open(&json, NULL, '{');
        json_string(&json, "event", event_recorded_name(event));
        json_integer(&json, "type", event->attr.type);
        json_integer(&json, "config", event->attr.config);
        json_integer(&json, rate_name(&event->attr), event->attr.sample_period);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    struct reading reading;
    TRY(options_parse(&evlist_command, command_words(arguments), &settings, NULL));
    struct error *error = reading_open(&reading, &settings.reading);
    if (!error && settings.as_json)
        print_json(&reading.out, &reading.replay.recording.events);
    else if (!error)
        print_text(&reading.out, &settings, &reading.replay.recording.events);
    return reading_close(&reading, error);
}

const struct command evlist_command = {
    "evlist", "List the events in a recording",
    NULL,     {{input_options, SETTING(reading.input)}, {options, 0}},
    run,
};
