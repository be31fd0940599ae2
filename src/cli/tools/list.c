#include <errno.h>

#include "base/file.h"
#include "base/printable.h"
#include "capture/perf/offerings.h"
#include "capture/probes/binaries.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/rows/list_rows.h"
#include "view/json.h"
#include "view/text/prose.h"

#define NAME_WIDTH 50
#define TEXT_WIDTH 100

struct settings {
    struct offering_setup setup;
    bool as_json, describes, only_names;
};

static const struct option options[] = {
    {0, "no-desc", NULL, set_false, offsetof(struct settings, describes), "leave out descriptions",
     0},
    {'j', "json", NULL, set_true, offsetof(struct settings, as_json), "print JSON", 0},
    {'x', "exec", "FILE", set_text, offsetof(struct settings, setup.program),
     "only the USDT markers of this program and its libraries", OPTION_NEWER},
    {'p', "pid", "PID,...", add_ids, offsetof(struct settings, setup.pids),
     "only the USDT markers of these processes", OPTION_NEWER},
    {0, "raw-dump", NULL, set_true, offsetof(struct settings, only_names),
     "print only the names, on one line", OPTION_RARE},
    {'d', "desc", NULL, set_true, offsetof(struct settings, describes),
     "print descriptions (default)", OPTION_RARE},
    {0},
};

static void print_text(struct out *out, const offering_list *list, bool describes)
{
    vec_each (event, list) {
        AUTO_FREE char *names = xasprintf("%s%s%s", event->name, event->alias ? " OR " : "",
                                          event->alias ? event->alias : "");
        buffer_text(&out->text, "  ");
        printable_put_padded(&out->text, names, -NAME_WIDTH);
        out_line(out, " [%s]", event->kind->label);
        if (describes && event->description)
            prose_print(out, event->description, 7, 7, TEXT_WIDTH);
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

static struct error *list_events(const struct settings *settings, char **patterns)
{
    struct console console;
    struct out out = {.fd = STDOUT_FILENO};
    offering_list list = {0};
    console_init(&console);
    offerings_find(&list, patterns, &settings->setup, &console.diag);
    if (settings->as_json)
        print_json(&out, &list);
    else if (settings->only_names)
        print_names(&out, &list);
    else
        print_text(&out, &list, settings->describes);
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
                                .setup.counts_tools_as_software = is_called_perf(arguments)};
    char **patterns;
    struct error *error =
        options_parse(&list_command, command_words(arguments), &settings, &patterns);
    error = error ? error : check_subjects(&settings.setup);
    error = error ? error : list_events(&settings, patterns);
    vec_deinit(&settings.setup.pids);
    return error;
}

const struct command list_command = {
    "list",
    "List the events that this machine offers",
    "[hw|sw|cache|pmu|vendor|tracepoint|sdt|PATTERN]...",
    {{options, 0}, {list_rows, 0}},
    run,
};
