#include "base/text.h"
#include "cli/commands.h"
#include "cli/control_options.h"
#include "cli/recording.h"
#include "cli/records/default_output.h"
#include "cli/rows/finer_record_options.h"
#include "cli/rows/flight_options.h"
#include "cli/rows/record_rows.h"

#define PRIVILEGE_FILTERS                                                                          \
    (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)

struct settings {
    struct record_request request;
    bool is_quiet, for_latency, is_dry_run, asks_for_cpus;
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
    {0, "off-cpu", NULL, set_true, SETTING(request.sampling.with_waits),
     "also record the time that threads wait, as the event offcpu-time; implies -g", 0},
    {'d', "data", NULL, set_true, SETTING(request.sampling.with_addresses),
     "record the address of the data that each sample is about, and where it was found", 0},
    {'W', "weight", NULL, set_true, SETTING(request.sampling.with_weights),
     "record each sample's latency, where the event has one", 0},
    {0, "switch-events", NULL, set_true, SETTING(request.sampling.with_switches),
     "record each context switch", 0},
    {0, "latency", NULL, set_true, SETTING(for_latency),
     "the same, for 'ferv report --latency'; not of the whole system", 0},
    CONTROL_OPTION(SETTING(request.control)),
    {'q', "quiet", NULL, set_true, SETTING(is_quiet), "print only warnings and errors", 0},
    {0, "dry-run", NULL, set_true, SETTING(is_dry_run), "only check the options", OPTION_RARE},
    {0, "sample-cpu", NULL, set_true, SETTING(asks_for_cpus),
     "record each sample's CPU, as is always done", 0},
    {0},
};

static struct error *record(struct settings *settings, bool as_perf, int *exit_code)
{
    struct console console;
    struct sampling *sampling = &settings->request.sampling;
    if (settings->for_latency && settings->request.target.system_wide)
        return error_remedy(error_usage("--latency is for a command or processes, and not for -a"),
                            "To count the threads of the whole system, use --switch-events.");
    if (as_perf && target_names_several_cgroups(&settings->request.target))
        return error_remedy(error_usage("record takes one cgroup for all its events"),
                            "Make a recording of each.");
    sampling->with_switches |= settings->for_latency;
    if (sampling->with_waits && !sampling->stacks)
        sampling->stacks = STACKS_UNWOUND;
    flight_options_settle(&settings->request);
    if (settings->is_dry_run)
        return record_request_check(&settings->request);
    if (!settings->request.output)
        settings->request.output = default_output(as_perf && !settings->request.plan.has_timestamp);
    console_init(&console);
    console.is_quiet = settings->is_quiet;
    if (as_perf)
        target_keep_narrowest(&settings->request.target, &console.diag);
    struct error *error = recording_make(&settings->request, &console, exit_code);
    console_deinit(&console);
    return error;
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {
        .request = {.command_line = arguments, .notes_sample_times = is_called_perf(arguments)}};
    char **command = NULL;
    struct error *error =
        options_parse(&record_command, command_words(arguments), &settings, &command);
    struct target *target = &settings.request.target;
    target->command = command;
    settings.request.has_unasked_cpus = is_called_perf(arguments) && !settings.asks_for_cpus &&
                                        !target->system_wide && !target->cpus.count &&
                                        (command || target->pids.count || target->tids.count);
    if (!error)
        error = record(&settings, is_called_perf(arguments), exit_code);
    record_request_deinit(&settings.request);
    return error;
}

const struct command record_command = {
    "record",
    "Sample a command, running processes or the system into a recording",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)},
     {sampling_options, SETTING(request)},
     {filter_options, SETTING(request.events)},
     {stack_options, SETTING(request.sampling)},
     {recording_options, SETTING(request)},
     {options, 0},
     {flight_options, SETTING(request.plan)},
     {finer_record_options, SETTING(request)},
     {record_rows, 0}},
    run,
};
