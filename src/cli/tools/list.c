#include <unistd.h>

#include "capture/perf/offerings.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "view/json.h"
#include "view/text/prose.h"

#define NAME_WIDTH 50
#define TEXT_WIDTH 100

struct settings {
    bool as_json, describes;
};

static const struct option options[] = {
    {0, "no-desc", NULL, set_false, offsetof(struct settings, describes), "leave out descriptions",
     0},
    {'j', "json", NULL, set_true, offsetof(struct settings, as_json), "print JSON", 0},
    {0},
};

static void print_text(struct out *out, const offering_list *list, bool describes)
{
    vec_each (event, list) {
        AUTO_FREE char *names = xasprintf("%s%s%s", event->name, event->alias ? " OR " : "",
                                          event->alias ? event->alias : "");
        out_line(out, "  %-*s [%s]", NAME_WIDTH, names, event->kind->label);
        if (describes && event->description)
            prose_print(out, event->description, 7, 7, TEXT_WIDTH);
    }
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

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.describes = true};
    char **patterns;
    TRY(options_parse(&list_command, command_words(arguments), &settings, &patterns));
    struct console console;
    struct out out = {.fd = STDOUT_FILENO};
    offering_list list = {0};
    console_init(&console);
    offerings_find(&list, patterns, &console.diag);
    if (settings.as_json)
        print_json(&out, &list);
    else
        print_text(&out, &list, settings.describes);
    if (!list.count && patterns)
        diag_note(&console.diag, "no event here matches '%s'", *patterns);
    offerings_deinit(&list);
    console_deinit(&console);
    return out_finish(&out);
}

const struct command list_command = {
    "list",
    "List the events that this machine offers",
    "[hw|sw|cache|pmu|vendor|tracepoint|PATTERN]...",
    {{options, 0}},
    run,
};
