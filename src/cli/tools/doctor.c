#include <unistd.h>

#include "capture/checkup.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/record_options.h"
#include "cli/self_test.h"
#include "view/json.h"
#include "view/text/prose.h"
#include "view/text/self_test_view.h"

#define INDENT 7
#define TEXT_WIDTH 80

struct settings {
    bool as_json, tests_itself, is_verbose;
    enum sampler_choice sampler;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {0, "self-test", NULL, set_true, SETTING(tests_itself),
     "profile known programs for a few seconds, and check ferv's own answers", 0},
    {0, "sampler", "KIND", set_sampler, SETTING(sampler),
     "for the self-test: auto (the default), perf or ptrace", 0},
    {'v', "verbose", NULL, set_true, SETTING(is_verbose),
     "if the kernel refuses ferv's BPF program, print its verifier's log", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {0},
};

static void print_text(struct out *out, const check_list *checks)
{
    const char *last_remedy = NULL;
    vec_each (check, checks) {
        AUTO_FREE char *text =
            xasprintf("%s%s%s", check->title, check->detail && *check->detail ? ": " : "",
                      check->detail ? check->detail : "");
        buffer_printf(&out->text, "  %-*s", INDENT - 2, check->works ? "yes" : "no");
        prose_print(out, text, 0, INDENT, TEXT_WIDTH - INDENT);
        if (check->remedy && check->remedy != last_remedy)
            prose_print(out, last_remedy = check->remedy, INDENT + 2, INDENT + 2, TEXT_WIDTH);
    }
    if (!checks->items[0].works)
        out_line(out,
                 "\nUntil then, run, record and top sample with ptrace, and stat reads /proc.");
    out_line(out, "\nferv never changes a setting itself.");
}

static void print_json(struct out *out, const check_list *checks)
{
    struct json json;
    json_init(&json, out, JSON_ROW_A_LINE);
    json_open(&json, NULL, '{');
    json_open(&json, "checks", '[');
    vec_each (check, checks) {
        json_open(&json, NULL, '{');
        json_string(&json, "check", check->id);
        json_bool(&json, "works", check->works);
        json_string(&json, "detail", check->detail);
        json_string(&json, "remedy", check->remedy);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static struct error *test_itself(const struct settings *settings, int *exit_code)
{
    struct out out = {.fd = STDOUT_FILENO};
    struct self_test_results results = {0};
    struct error *error = self_test_run(settings->sampler, &results);
    if (!error)
        (settings->as_json ? self_test_print_json : self_test_print_text)(&out, &results);
    *exit_code = self_test_count(&results, OUTCOME_FAIL) != 0;
    self_test_results_deinit(&results);
    return error_first(error, out_finish(&out));
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {0};
    TRY(options_parse(&doctor_command, command_words(arguments), &settings, NULL));
    if (settings.tests_itself)
        return test_itself(&settings, exit_code);
    if (settings.sampler != SAMPLER_AUTO)
        return error_usage("--sampler is for --self-test");
    struct out out = {.fd = STDOUT_FILENO};
    check_list checks = {0};
    struct console console;
    console_init(&console);
    checkup_run(&checks, settings.is_verbose ? &console.diag : NULL);
    console_deinit(&console);
    if (settings.as_json)
        print_json(&out, &checks);
    else
        print_text(&out, &checks);
    checkup_deinit(&checks);
    return out_finish(&out);
}

const struct command doctor_command = {
    "doctor", "Say what works on this machine, and what would unlock the rest",
    NULL,     {{options, 0}},
    run,
};
