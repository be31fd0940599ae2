#include <inttypes.h>

#include "analysis/caveats.h"
#include "base/printable.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/record_options.h"

#define PRIVILEGE_FILTERS                                                                          \
    (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)

struct settings {
    struct record_request request;
    bool is_quiet;
};

static u64 branch_filter_bit(const char *name)
{
    /* In the order of the PERF_SAMPLE_BRANCH_ bits. */
    static const char *const names[] = {"u",         "k",        "hv",       "any",   "any_call",
                                        "any_ret",   "ind_call", "abort_tx", "in_tx", "no_tx",
                                        "cond",      "stack",    "ind_jmp",  "call",  "no_flags",
                                        "no_cycles", "save_type"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (text_equal(name, names[i]))
            return BIT(i);
    return 0;
}

static struct error *set_branch_filter(void *field, const char *value)
{
    string_vec names = {0};
    u64 *filter = field;
    text_split(&names, value ? value : "any", ",");
    bool is_valid = names.count;
    vec_each (name, &names) {
        is_valid &= branch_filter_bit(*name) != 0;
        *filter |= branch_filter_bit(*name);
    }
    string_vec_deinit(&names);
    if (!(*filter & ~(u64)PRIVILEGE_FILTERS))
        *filter |= PERF_SAMPLE_BRANCH_ANY;
    return is_valid
               ? NULL
               : option_expected(
                     "some of any, any_call, any_ret, call, ind_call, ind_jmp, cond, u, k, hv, "
                     "in_tx, no_tx, abort_tx, no_flags, no_cycles and save_type");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'b', "branch-any", NULL, set_branch_filter, SETTING(request.sampling.branch_filter),
     "record the last branches taken", 0},
    {'j', "branch-filter", "KIND,...", set_branch_filter, SETTING(request.sampling.branch_filter),
     "the same, of some kinds, such as any_call,u", 0},
    {'q', "quiet", NULL, set_true, SETTING(is_quiet), "print only warnings and errors", 0},
    {0, "sample-cpu", NULL, set_nothing, 0, "record each sample's CPU, as is always done", 0},
    {0},
};

static void print_closing_line(struct console *console, const char *path,
                               const struct record_result *result)
{
    const struct tally *tally = &result->tally;
    string_vec caveats = {0};
    AUTO_BUFFER stacks = {0};
    caveats_of_sampling(&caveats, tally, result->busy_time);
    caveats_of_stacks(&caveats, tally, true);
    console_warn_all(console, &caveats);
    string_vec_deinit(&caveats);
    if (tally_walked(tally))
        buffer_printf(&stacks, ", %.1f%% whole stacks", tally_whole_percent(tally));
    diag_note(&console->diag, "recorded %" PRIu64 " samples to %s (%s), %" PRIu64 " lost%s",
              tally->samples, text_equal(path, "-") ? "standard output" : path,
              printable_size(result->file_size).text, tally_lost(tally), buffer_as_text(&stacks));
}

static struct error *record(struct settings *settings, int *exit_code)
{
    struct console console;
    struct record_result result;
    TRY(record_request_check(&settings->request));
    console_init(&console);
    console.is_quiet = settings->is_quiet;
    struct error *error = record_run(&settings->request, &console.diag, &result);
    if (!error)
        print_closing_line(&console, settings->request.output, &result);
    *exit_code = result.exit_code;
    tally_deinit(&result.tally);
    console_deinit(&console);
    return error;
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {
        .request = {.output = DEFAULT_RECORDING, .command_line = arguments}};
    char **command = NULL;
    struct error *error =
        options_parse(&record_command, command_words(arguments), &settings, &command);
    settings.request.target.command = command;
    if (!error)
        error = record(&settings, exit_code);
    record_request_deinit(&settings.request);
    return error;
}

const struct command record_command = {
    "record",
    "Sample a command, running processes or the system into a recording",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)},
     {sampling_options, SETTING(request)},
     {stack_options, SETTING(request.sampling)},
     {recording_options, SETTING(request)},
     {options, 0}},
    run,
};
