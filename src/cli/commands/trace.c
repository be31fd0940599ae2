
#include <fnmatch.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/host.h"
#include "capture/process/proc.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/record_options.h"
#include "cli/text_file.h"
#include "pipeline/live/tracing.h"
#include "view/text/trace_view.h"

struct settings {
    struct trace_request request;
    string_vec names;
    u64 least_duration;
    const char *output;
    bool only_failures, only_summary, with_summary, as_json;
};

struct session {
    const struct settings *settings;
    bool shown[SYSCALL_LIMIT];
    struct syscall_log log;
    struct out out;
    u64 start;
};

static struct error *set_stacks(void *field, const char *value)
{
    struct sampling sampling = {0};
    *(bool *)field = true;
    return stack_options[0].set(&sampling, value);
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'e', "event", "NAME,...", add_names, SETTING(names),
     "only these calls, such as openat,'*stat*'; after a ! all but them", 0},
    {0, "duration", "MS", set_milliseconds, SETTING(least_duration), "only calls that took longer",
     0},
    {0, "failure", NULL, set_true, SETTING(only_failures), "only calls that failed", 0},
    {'s', "summary", NULL, set_true, SETTING(only_summary), "print only each thread's totals", 0},
    {'S', "with-summary", NULL, set_true, SETTING(with_summary),
     "print the calls and then the totals", 0},
    {0, "call-graph", "MODE", set_stacks, SETTING(request.with_stacks),
     "print each call's stack, which takes ptrace; any of record's modes will do", 0},
    {'o', "output", "FILE", set_text, SETTING(output),
     "print to this file, not standard error; - is standard output", 0},
    {0, "json", NULL, set_true, SETTING(as_json),
     "print JSON: a line for each call, and an object for the totals", 0},
    {'v', "verbose", NULL, set_true, SETTING(request.is_verbose),
     "print the log of the kernel's verifier, if it refuses the BPF programs", 0},
    {0},
};

static struct error *choose_pattern(const struct arch *arch, const char *pattern, bool *chosen,
                                    bool value)
{
    struct nearest nearest;
    bool has_match = false;
    nearest_init(&nearest, pattern);
    for (const struct syscall *call = syscall_table; call < syscall_table + syscall_count; call++) {
        int number = call->numbers[arch->syscall_column];
        bool matches = fnmatch(pattern, call->name, 0) == 0;
        if (matches && number >= 0)
            chosen[number] = value;
        has_match |= matches;
        nearest_offer(&nearest, call->name);
    }
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return has_match ? NULL
                     : error_remedy(error_usage("unknown system call '%s'", pattern),
                                    "%sTracepoints are for 'ferv record -e'.", suggestion);
}

static struct error *choose_calls(struct session *session, struct settings *settings)
{
    struct trace_request *request = &settings->request;
    bool is_negated = settings->names.count && *settings->names.items[0] == '!';
    memset(session->shown, !settings->names.count || is_negated, sizeof(session->shown));
    vec_each (name, &settings->names)
        TRY(choose_pattern(request->arch, *name + (**name == '!'), session->shown, !is_negated));
    for (u32 number = 0; number < SYSCALL_LIMIT; number++)
        request->wanted[number] = session->shown[number] ||
                                  (!settings->only_summary && !request->with_stacks &&
                                   descriptors_depend_on(syscall_by_number(request->arch, number)));
    return NULL;
}

static void print_call(void *context, const struct finished_call *call)
{
    struct session *session = context;
    const struct settings *settings = session->settings;
    bool has_failed = call->has_returned && result_is_error(call->result);
    if ((settings->least_duration &&
         (!call->has_returned || call->duration < settings->least_duration)) ||
        (settings->only_failures && !has_failed))
        return;
    (settings->as_json ? call_print_json : call_print_text)(&session->out, call, session->start);
}

static void add_event(void *context, const struct syscall_event *event)
{
    struct session *session = context;
    session->start = session->start ? session->start : event->time;
    syscall_log_add(&session->log, event);
}

static bool flush(void *context)
{
    struct session *session = context;
    out_flush(&session->out);
    return !session->out.failure;
}

static void learn_descriptors(struct descriptors *descriptors, const struct target *target)
{
    i32_vec pids = {0};
    if (target_is_cpu_wide(target))
        proc_list_processes(&pids);
    else
        target_list_processes(target, &pids);
    vec_each (pid, &pids)
        descriptors_add_process(descriptors, *pid, *pid);
    if (target_is_command(target))
        descriptors_add_process(descriptors, getpid(), 0);
    vec_deinit(&pids);
}

static void print_summary(struct session *session, struct trace_result *result)
{
    struct json json;
    json_init(&json, &session->out, JSON_ONE_LINE);
    vec_each (total, &session->log.totals)
        vec_push(&result->totals, *total);
    if (session->settings->as_json) {
        json_open(&json, NULL, '{');
        json_integer(&json, "lost", result->lost);
    }
    totals_print(&session->out, session->settings->as_json ? &json : NULL, session->log.arch,
                 &result->totals);
    if (session->settings->as_json)
        json_close(&json, '}');
}

static struct error *follow(struct session *session, struct settings *settings,
                            const struct diag *diag, int *exit_code)
{
    struct trace_request *request = &settings->request;
    struct trace_result result = {0};
    request->sink = (struct syscall_sink){add_event, session};
    request->flush = flush;
    request->only_totals = settings->only_summary;
    struct error *error = trace_run(request, diag, &result);
    syscall_log_finish(&session->log);
    if (!error && (settings->only_summary || settings->with_summary))
        print_summary(session, &result);
    error = error_first(error, out_finish(&session->out));
    if (result.lost)
        diag_warn(diag,
                  "%" PRIu64 " events were lost, as there were too many. Choose calls with -e%s.",
                  result.lost, settings->only_summary ? "" : ", or count them with -s");
    *exit_code = result.exit_code;
    vec_deinit(&result.totals);
    return error;
}

static struct error *trace(struct session *session, struct settings *settings,
                           const struct diag *diag, int *exit_code)
{
    struct trace_request *request = &settings->request;

    AUTO_CLOSE int file = -1;

    if (!(request->arch = host_arch()))
        return error_new("ferv does not know the system calls of this processor");
    if (request->target.cpus.count || request->target.cgroup)
        return error_usage("trace takes a command, -p, -t or -a, and not -C or -G");
    TRY(choose_calls(session, settings));
    TRY(target_check(&request->target));
    syscall_log_init(&session->log, request->arch, session->shown,
                     settings->only_summary ? NULL : print_call, session);
    learn_descriptors(&session->log.descriptors, &request->target);
    request->keeps_stdout = settings->output && text_equal(settings->output, "-");
    if (settings->output && !request->keeps_stdout)
        TRY(text_file_open(settings->output, &file));
    if (settings->output)
        session->out.fd = request->keeps_stdout ? STDOUT_FILENO : file;
    return follow(session, settings, diag, exit_code);
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {0};
    struct session session = {.settings = &settings, .out.fd = STDERR_FILENO};
    struct console console;
    char **command = NULL;
    struct error *error =
        options_parse(&trace_command, command_words(arguments), &settings, &command);
    settings.request.target.command = command;
    console_init(&console);
    error = error ? error : trace(&session, &settings, &console.diag, exit_code);
    console_deinit(&console);
    syscall_log_deinit(&session.log);
    string_vec_deinit(&settings.names);
    target_deinit(&settings.request.target);
    return error;
}

const struct command trace_command = {
    "trace",
    "Show each system call, or their totals",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)}, {options, 0}},
    run,
};
