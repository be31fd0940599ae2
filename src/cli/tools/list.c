#include <errno.h>

#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "capture/perf/offerings.h"
#include "capture/probes/binaries.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/rows/list_rows.h"
#include "cli/text_file.h"
#include "view/json.h"
#include "view/text/prose.h"

#define NAME_WIDTH 50
#define TEXT_WIDTH 100

struct settings {
    struct offering_setup setup;
    const char *output, *cpu_type;
    bool as_json, describes, shows_terms, only_names;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {0, "no-desc", NULL, set_false, SETTING(describes), "leave out descriptions", 0},
    {'j', "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {'x', "exec", "FILE", set_text, SETTING(setup.program),
     "only the USDT markers of this program and its libraries", OPTION_NEWER},
    {'p', "pid", "PID,...", add_ids, SETTING(setup.pids),
     "only the USDT markers of these processes", OPTION_NEWER},
    {0, "raw-dump", NULL, set_true, SETTING(only_names), "print only the names, on one line",
     OPTION_RARE},
    {'d', "desc", NULL, set_true, SETTING(describes), "print descriptions (default)", OPTION_RARE},
    {0, "details", NULL, set_true, SETTING(shows_terms),
     "describe an event from sysfs by its terms (default, except under the name perf)",
     OPTION_RARE},
    {'o', "output", "FILE", set_text, SETTING(output), "print to this file", OPTION_RARE},
    {0, "unit", "PMU", set_text, SETTING(setup.unit),
     "only the events of this PMU, such as cpu, msr, software or tracepoint", OPTION_RARE},
    {0, "cputype", "KIND", set_text, SETTING(cpu_type),
     "only those of this kind of core, such as core or atom", OPTION_RARE},
    {0},
};

static bool is_from_sysfs(const struct offering *event)
{
    return text_ends(event->name, "/");
}

/* Scripts tell perf's descriptions from its names by the bracket. */
static void print_description(struct out *out, const struct offering *event,
                              const struct settings *settings)
{
    bool is_as_perf = settings->setup.is_as_perf;
    if (!settings->describes || !event->description ||
        (is_from_sysfs(event) && !settings->shows_terms))
        return;
    AUTO_FREE char *text =
        xasprintf("%s%s%s", is_as_perf ? "[" : "", event->description, is_as_perf ? "]" : "");
    prose_print(out, text, 7, 7 + is_as_perf, TEXT_WIDTH);
}

static void print_text(struct out *out, const offering_list *list, const struct settings *settings)
{
    vec_each (event, list) {
        AUTO_FREE char *names = xasprintf("%s%s%s", event->name, event->alias ? " OR " : "",
                                          event->alias ? event->alias : "");
        buffer_text(&out->text, "  ");
        printable_put_padded(&out->text, names, -NAME_WIDTH);
        out_line(out, " [%s]", event->kind->label);
        print_description(out, event, settings);
    }
}

static void print_names(struct out *out, const offering_list *list)
{
    vec_each (event, list) {
        printable_put(&out->text, event->name);
        buffer_u8(&out->text, ' ');
    }
    out_newline(out);
}

static void print_json(struct out *out, const offering_list *list)
{
    struct json json;
    json_init(&json, out, JSON_ROW_A_LINE);
    json_open(&json, NULL, '{');
    json_open(&json, "events", '[');
    vec_each (event, list) {
        json_open(&json, NULL, '{');
        json_string(&json, "event", event->name);
        json_string(&json, "alias", event->alias);
        json_string(&json, "kind", event->kind->word);
        json_string(&json, "description", event->description);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static void print_json_as_perf(struct out *out, const offering_list *list)
{
    struct json json;
    json_init(&json, out, JSON_VALUE_A_LINE);
    json_open(&json, NULL, '[');
    vec_each (event, list) {
        AUTO_FREE char *unit = xstrndup(event->name, strcspn(event->name, "/"));
        json_open(&json, NULL, '{');
        if (is_from_sysfs(event))
            json_string(&json, "Unit", unit);
        json_string(&json, event->kind->perf_key, event->name);
        if (event->alias)
            json_string(&json, "EventAlias", event->alias);
        json_string(&json, "EventType", event->kind->label);
        AUTO_FREE char *encoding =
            event->description ? xasprintf("%s/%s/", unit, event->description) : NULL;
        if (encoding && is_from_sysfs(event))
            json_string(&json, "Encoding", encoding);
        else if (event->description)
            json_string(&json, "BriefDescription", event->description);
        json_close(&json, '}');
    }
    json_close(&json, ']');
}

static struct error *list_events(const struct settings *settings, char **patterns)
{
    AUTO_CLOSE int file = -1;
    if (settings->output)
        TRY(text_file_open(settings->output, &file));
    struct console console;
    struct out out = {.fd = settings->output ? file : STDOUT_FILENO};
    offering_list list = {0};
    console_init(&console);
    console.is_quiet = settings->setup.is_as_perf; /* a script would find its word in a note */
    offerings_find(&list, patterns, &settings->setup, &console.diag);
    if (settings->as_json)
        (settings->setup.is_as_perf ? print_json_as_perf : print_json)(&out, &list);
    else if (settings->only_names)
        print_names(&out, &list);
    else
        print_text(&out, &list, settings);
    if (!list.count && patterns)
        diag_note(&console.diag, "no event here matches '%s'", *patterns);
    offerings_deinit(&list);
    console_deinit(&console);
    return out_finish(&out);
}

static struct error *check_subjects(const struct offering_setup *setup)
{
    AUTO_FREE char *program = setup->program ? binaries_find(setup->program) : NULL;
    if (program && access(program, R_OK) != 0)
        return error_new("cannot read %s: %s", program, strerror(errno));
    vec_each (pid, &setup->pids) {
        AUTO_FREE char *maps = file_read_text("/proc/%d/maps", *pid);
        if (!maps)
            return error_new("cannot read the maps of process %d: %s", *pid, strerror(errno));
    }
    return NULL;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.describes = true,
                                .shows_terms = !is_called_perf(arguments),
                                .setup.is_as_perf = is_called_perf(arguments)};
    char **patterns;
    struct error *error =
        options_parse(&list_command, command_words(arguments), &settings, &patterns);
    AUTO_FREE char *core =
        settings.cpu_type
            ? xasprintf("%s%s",
                        strchr(settings.cpu_type, '_') || text_equal(settings.cpu_type, "cpu")
                            ? ""
                            : "cpu_",
                        settings.cpu_type)
            : NULL;
    settings.setup.unit = settings.setup.unit ? settings.setup.unit : core;
    error = error ? error : check_subjects(&settings.setup);
    error = error ? error : list_events(&settings, patterns);
    vec_deinit(&settings.setup.pids);
    return error;
}

const struct command list_command = {
    "list",
    "List the events that this machine offers",
    "[hw|sw|cache|pmu|vendor|tracepoint|sdt|metric|metricgroup|PATTERN]...",
    {{options, 0}, {list_rows, 0}},
    run,
};
