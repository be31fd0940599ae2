#include "base/printable.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "event/hybrid/parts.h"
#include "event/trace_formats.h"
#include "view/records/attr_fields.h"
#include "view/text/header_view.h"

struct settings {
    struct reading_settings reading;
    bool with_rate, with_attr, with_fields, joins_groups, as_json, as_perf;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'F', "freq", NULL, set_true, SETTING(with_rate), "add each event's sampling rate", 0},
    {'v', "verbose", NULL, set_true, SETTING(with_attr), "add all of each event's settings", 0},
    {'g', "group", NULL, set_true, SETTING(joins_groups), "put each group on one line, as {a,b}",
     OPTION_NEWER},
    {0, "trace-fields", NULL, set_true, SETTING(with_fields), "add each tracepoint's fields",
     OPTION_NEWER},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0},
};

static const char *rate_name(const struct perf_event_attr *attr)
{
    return attr->freq ? "sample_freq" : "sample_period";
}

/* Each part starts with ", ". */
static void put_details(buffer *details, const struct settings *settings,
                        const struct trace_formats *formats, const struct perf_event_attr *attr)
{
    if (settings->with_attr && settings->as_perf) {
        attr_put_fields(details, attr, ": ");
    } else if (settings->with_attr) {
        buffer_text(details, ", ");
        attr_put_text(details, attr);
    } else if (settings->with_rate) {
        buffer_printf(details, ", %s=%llu", rate_name(attr), attr->sample_period);
    }
    if (!settings->with_fields)
        return;
    string_vec names = {0};
    trace_formats_name_fields(formats, attr, &names);
    buffer_text(details, attr->type != PERF_TYPE_TRACEPOINT ? ", (not a tracepoint)"
                         : names.count                      ? ", trace_fields: "
                                                            : ", (no trace field)");
    vec_each (name, &names)
        buffer_printf(details, "%s%s", name == names.items ? "" : ",", *name);
    string_vec_deinit(&names);
}

static void print_text(struct out *out, const struct settings *settings,
                       const struct trace_formats *formats, const struct evlist *events)
{
    vec_each (event, &events->events) {
        AUTO_BUFFER details = {0};
        put_details(&details, settings, formats, &event->attr);
        if (details.count)
            *details.items = ':';
        printable_put(&out->text, event_recorded_name(event));
        printable_put(&out->text, buffer_as_text(&details));
        out_newline(out);
    }
}

static void print_groups(struct out *out, const struct evlist *events)
{
    vec_each (event, &events->events) {
        bool follows =
            event->group && event > events->events.items && event[-1].group == event->group;
        bool goes_on =
            event->group && event < vec_last(&events->events) && event[1].group == event->group;
        buffer_text(&out->text, follows ? "," : goes_on ? "{" : "");
        printable_put(&out->text, event_recorded_name(event));
        if (!goes_on)
            out_line(out, "%s", follows ? "}" : "");
    }
}

static void print_json(struct out *out, const struct settings *settings,
                       const struct trace_formats *formats, const struct evlist *events)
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
        if (settings->joins_groups)
            json_integer(&json, "group", event->group);
        string_vec names = {0};
        trace_formats_name_fields(formats, &event->attr, &names);
        if (settings->with_fields)
            json_strings(&json, "trace_fields", &names);
        string_vec_deinit(&names);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static void print(struct reading *reading, const struct settings *settings)
{
    const struct recording *recording = &reading->replay.recording;
    struct trace_formats *formats =
        trace_formats_create(settings->with_fields ? &recording->tracing_data : &(buffer){0});
    if (settings->as_json)
        print_json(&reading->out, settings, formats, &recording->events);
    else if (settings->joins_groups)
        print_groups(&reading->out, &recording->events);
    else
        print_text(&reading->out, settings, formats, &recording->events);
    trace_formats_destroy(formats);
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS, .as_perf = is_called_perf(arguments)};
    struct reading reading;
    TRY(options_parse(&evlist_command, command_words(arguments), &settings, NULL));
    if (settings.joins_groups && !settings.as_json &&
        (settings.with_rate || settings.with_attr || settings.with_fields))
        return error_remedy(error_usage("-g prints only names"), "Leave it out, or add --json.");
    struct error *error = reading_open(&reading, &settings.reading);
    if (!error)
        print(&reading, &settings);
    return reading_close(&reading, error);
}

const struct command evlist_command = {
    "evlist", "List the events in a recording",
    NULL,     {{input_options, SETTING(reading.input)}, {options, 0}},
    run,
};
