#include <fnmatch.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/host.h"
#include "capture/process/proc.h"
#include "cli/reading.h"
#include "cli/record_options.h"
#include "cli/rows/trace_rows.h"
#include "cli/text_file.h"
#include "event/parse.h"
#include "pipeline/live/tracing.h"
#include "view/text/trace_printer.h"

struct settings {
    struct trace_request request;
    struct reading_settings reading; /* its path is NULL unless a recording is read */
    struct trace_choice choice;
    struct trace_style style;
    struct trace_filter filter;
    string_vec names;       /* of calls */
    string_vec tracepoints; /* to look for in a recording */
    struct error *unknown;  /* why one of those cannot be traced here */
    const char *output;
    u64 delay;
    bool with_minor_faults, with_major_faults;
    bool asks_for_calls, shows_comm, ignores_children;
};

struct session {
    struct settings *settings;
    bool shown[SYSCALL_LIMIT];
    struct trace_printer printer;
    int file;
};

static struct error *set_stacks(void *field, const char *value)
{
    struct sampling sampling = {0};
    *(bool *)field = true;
    return stack_options[0].set(&sampling, value);
}

/* The names with a colon are tracepoints. Those of a recording need not exist here. */
static struct error *add_choices(void *field, const char *value)
{
    struct settings *settings = field;
    string_vec names = {0};
    AUTO_BUFFER events = {0};
    struct error *error = add_names(&names, value);
    bool in_terms = false;
    vec_each (name, &names) {
        bool is_event = in_terms || strchr(*name, ':');
        vec_push(is_event ? &settings->tracepoints : &settings->names, xstrdup(*name));
        if (is_event)
            buffer_printf(&events, "%s%s", events.count ? "," : "", *name);
        for (const char *at = *name; is_event && *at && !event_name_is_probe(*name); at++)
            in_terms ^= *at == '/';
    }
    string_vec_deinit(&names);
    if (error || !events.count || settings->reading.input.path)
        return error;
    error = evlist_parse(&settings->request.samples.events, buffer_as_text(&events));
    settings->unknown = error_first(settings->unknown, error); /* -i may still come */
    return NULL;
}

static struct error *set_faults(void *field, const char *value)
{
    struct settings *settings = field;
    const char *kind = value ? value : "maj";
    bool is_all = text_equal(kind, "all"), is_minor = text_equal(kind, "min"),
         is_major = text_equal(kind, "maj");
    settings->with_minor_faults |= is_all || is_minor;
    settings->with_major_faults |= is_all || is_major;
    return is_all || is_minor || is_major ? NULL : option_expected("all, min or maj");
}

static struct error *set_summary_mode(void *field, const char *value)
{
    *(bool *)field = text_equal(value, "total");
    return text_equal(value, "total") || text_equal(value, "thread")
               ? NULL
               : option_expected("thread or total");
}

/* Unlike the other times here, it may be 0. */
static struct error *set_delay(void *field, const char *value)
{
    return text_to_duration(value, MILLISECOND, field) ? NULL : option_expected("milliseconds");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'e', "event", "NAME,...", add_choices, 0,
     "only these calls, such as openat,'*stat*', or after a ! all but them; also tracepoints and "
     "markers",
     0},
    {0, "duration", "MS", set_milliseconds, SETTING(choice.least_duration),
     "only calls that took longer", 0},
    {0, "failure", NULL, set_true, SETTING(choice.only_failures), "only calls that failed", 0},
    {'s', "summary", NULL, set_true, SETTING(choice.only_summary),
     "print only each thread's totals", 0},
    {'S', "with-summary", NULL, set_true, SETTING(choice.with_summary),
     "print the calls and then the totals", 0},
    {0, "call-graph", "MODE", set_stacks, SETTING(request.with_stacks),
     "print each call's stack, which takes ptrace; any of record's modes will do", 0},
    {'o', "output", "FILE", set_text, SETTING(output),
     "print to this file, not standard error; - is standard output", 0},
    {0, "json", NULL, set_true, SETTING(choice.as_json),
     "print JSON: a line for each call, and an object for the totals", 0},
    {'v', "verbose", NULL, set_true, SETTING(request.is_verbose),
     "print the log of the kernel's verifier, if it refuses the BPF programs", 0},
    {'i', "input", "FILE", set_text, SETTING(reading.input.path),
     "read a recording, such as that of 'ferv trace record'", OPTION_NEWER},
    {'F', "pf", "all|min|maj", set_faults, 0,
     "show page faults (default: maj); calls then need -e or --syscalls",
     OPTION_LOOSE | OPTION_NEWER},
    {'T', "time", NULL, set_true, SETTING(choice.shows_clock),
     "print the monotonic clock's time, and not that since the start", OPTION_NEWER},
    {0, "max-events", "N", set_count, SETTING(choice.most_events), "end after this many lines",
     OPTION_NEWER},
    {0, "errno-summary", NULL, set_true, SETTING(choice.with_errnos),
     "in the totals, count each kind of failure; alone it implies -s", OPTION_NEWER},
    {0, "summary-mode", "thread|total", set_summary_mode, SETTING(choice.merges_threads),
     "a table of totals for each thread (the default), or one for all", OPTION_RARE},
    {0, "max-summary", "N", set_count, SETTING(choice.most_totals),
     "the most rows in each such table", OPTION_RARE},
    {0, "expr", "NAME,...", add_choices, 0, "the same as -e", OPTION_RARE},
    {'D', "delay", "MS", set_delay, SETTING(delay), "show nothing of this long after the start",
     OPTION_RARE},
    {0, "max-stack", "N", set_count, SETTING(style.most_frames),
     "print stacks, of at most this many frames", OPTION_RARE},
    {0, "min-stack", "N", set_count, SETTING(choice.least_stack),
     "print stacks, and only the lines that have this many frames", OPTION_RARE},
    {0, "no-inherit", NULL, set_true, SETTING(ignores_children),
     "leave out new threads and children", OPTION_RARE},
    {0, "filter-pids", "PID,...", add_ids, SETTING(filter.excluded),
     "leave out these processes or threads", OPTION_RARE},
    {0, "syscalls", NULL, set_true, SETTING(asks_for_calls),
     "show calls beside faults or tracepoints", OPTION_RARE},
    {0, "no-syscalls", NULL, set_true, SETTING(request.omits_calls), "show no calls", OPTION_RARE},
    {0, "comm", NULL, set_true, SETTING(shows_comm),
     "print each thread's name before its id (default)", OPTION_RARE},
    {0, "libtraceevent_print", NULL, set_true, SETTING(request.prints_as_kernel),
     "print a tracepoint's fields in its own format", OPTION_RARE},
    {'m', "mmap-pages", "SIZE", set_ring_size, SETTING(request.samples.sampling.ring_size),
     "each CPU's ring buffer for faults and tracepoints, in pages or as 8M", OPTION_RARE},
    {'f', "force", NULL, set_true, SETTING(reading.input.force),
     "read a recording even if it belongs to another user", OPTION_RARE},
    {0},
};

/* perf's two groups are here all the calls that take a path, and for "file" three more. */
static bool is_in_group(const struct syscall *call, const char *group)
{
    unsigned places[SYSCALL_PATHS];
    syscall_find_paths(call, places);
    if (!text_equal(group, "file"))
        return text_equal(group, "string") && places[0] < SYSCALL_ARGUMENTS;
    return places[0] < SYSCALL_ARGUMENTS || text_equal(call->name, "read") ||
           text_equal(call->name, "write") || text_equal(call->name, "getcwd");
}

static struct error *choose_pattern(const struct arch *arch, const char *pattern, bool *chosen,
                                    bool value)
{
    struct nearest nearest;
    bool has_match = false;
    nearest_init(&nearest, pattern);
    for (const struct syscall *call = syscall_table; call < syscall_table + syscall_count; call++) {
        int number = call->numbers[arch->syscall_column];
        bool matches = fnmatch(pattern, call->name, 0) == 0 || is_in_group(call, pattern);
        if (matches && number >= 0)
            chosen[number] = value;
        has_match |= matches;
        nearest_offer(&nearest, call->name);
    }
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return has_match ? NULL
                     : error_remedy(error_usage("unknown system call '%s'", pattern),
                                    "%sA tracepoint is written as sched:sched_switch.", suggestion);
}

static struct error *choose_calls(struct session *session, const struct arch *arch)
{
    struct settings *settings = session->settings;
    struct trace_request *request = &settings->request;
    bool is_negated = settings->names.count && *settings->names.items[0] == '!';
    memset(session->shown, !settings->names.count || is_negated, sizeof(session->shown));
    vec_each (name, &settings->names)
        TRY(choose_pattern(arch, *name + (**name == '!'), session->shown, !is_negated));
    for (u32 number = 0; number < SYSCALL_LIMIT; number++) {
        request->wanted_elsewhere[number] = !settings->choice.only_summary &&
                                            !request->with_stacks &&
                                            descriptors_depend_on(syscall_by_number(arch, number));
        request->wanted[number] = session->shown[number] || request->wanted_elsewhere[number];
    }
    return NULL;
}

static struct error *open_output(struct session *session, const struct arch *arch)
{
    struct settings *settings = session->settings;
    bool is_stdout = settings->output && text_equal(settings->output, "-");
    settings->style.has_no_calls = settings->request.omits_calls;
    trace_printer_init(&session->printer, &settings->choice, &settings->style, arch, session->shown,
                       &settings->filter);
    settings->request.samples.keeps_stdout = is_stdout;
    if (settings->output && !is_stdout)
        TRY(text_file_open(settings->output, &session->file));
    if (settings->output)
        session->printer.out.fd = is_stdout ? STDOUT_FILENO : session->file;
    return NULL;
}

static void add_all(i32_vec *to, const i32_vec *from)
{
    vec_each (number, from)
        vec_push(to, *number);
}

static void keep_to_first_threads(struct trace_filter *filter, const struct target *target,
                                  i32 child)
{
    if (target_is_command(target))
        vec_push(&filter->tids, child);
    add_all(&filter->tids, &target->tids);
    vec_each (pid, &target->pids)
        proc_list_threads(*pid, &filter->tids);
}

static void begin(void *context, u64 time, i32 child)
{
    struct session *session = context;
    struct settings *settings = session->settings;
    settings->filter.from = time + settings->delay;
    if (settings->ignores_children)
        keep_to_first_threads(&settings->filter, &settings->request.samples.target, child);
    session->printer.style.hides_thread = settings->filter.tids.count == 1;
    if ((session->printer.holds_lines || settings->delay) && !settings->choice.shows_clock)
        session->printer.style.start = settings->filter.from;
}

static enum trace_wish flush(void *context, u64 time)
{
    struct trace_printer *printer = &((struct session *)context)->printer;
    trace_printer_release(printer, time);
    return printer->out.failure             ? TRACE_NO_OUTPUT
           : trace_printer_is_full(printer) ? TRACE_ENOUGH
                                            : TRACE_GO_ON;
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

static struct error *choose_samples(struct settings *settings)
{
    struct trace_request *request = &settings->request;
    struct record_request *samples = &request->samples;
    if (settings->with_major_faults)
        TRY(evlist_parse(&samples->events, "major-faults"));
    if (settings->with_minor_faults)
        TRY(evlist_parse(&samples->events, "minor-faults"));
    samples->sampler = SAMPLER_PERF;
    samples->sampling.period = 1;
    samples->sampling.with_addresses = settings->with_major_faults || settings->with_minor_faults;
    samples->sampling.stacks = request->with_stacks ? STACKS_UNWOUND : STACKS_NONE;
    request->omits_calls |=
        samples->events.events.count && !settings->names.count && !settings->asks_for_calls;
    if (request->omits_calls && !samples->events.events.count)
        return error_usage(
            "--no-syscalls leaves nothing to show without -F, or a tracepoint after -e");
    return NULL;
}

/* The kernel's totals know nothing of times, children or the kinds of failure. */
static bool needs_each_call(const struct settings *settings)
{
    return !settings->choice.only_summary || settings->choice.with_errnos || settings->delay ||
           settings->ignores_children || settings->filter.excluded.count;
}

static struct error *follow(struct session *session, const struct diag *diag, int *exit_code)
{
    struct settings *settings = session->settings;
    struct trace_request *request = &settings->request;
    struct trace_result result = {0};
    request->sink = trace_printer_sink(&session->printer);
    request->begin = begin;
    request->flush = flush;
    request->context = session;
    request->only_totals = !needs_each_call(settings);
    session->printer.holds_lines = request->samples.events.events.count && !request->omits_calls;
    struct error *error = trace_run(request, diag, &result);
    trace_printer_finish(&session->printer, error ? NULL : &result.totals, result.lost);
    error = error_first(error, out_finish(&session->printer.out));
    if (result.lost && !trace_printer_is_full(&session->printer))
        diag_warn(diag,
                  "%" PRIu64 " events were lost, as there were too many. Choose calls with -e%s.",
                  result.lost, settings->choice.only_summary ? "" : ", or count them with -s");
    *exit_code = result.exit_code;
    vec_deinit(&result.totals);
    return error;
}

static struct error *trace_live(struct session *session, const struct diag *diag, int *exit_code)
{
    struct trace_request *request = &session->settings->request;
    struct target *target = &request->samples.target;
    if (!(request->arch = host_arch()))
        return error_new("ferv does not know the system calls of this processor");
    TRY(choose_calls(session, request->arch));
    TRY(choose_samples(session->settings));
    TRY(target_check(target));
    TRY(open_output(session, request->arch));
    learn_descriptors(&session->printer.log.descriptors, target);
    return follow(session, diag, exit_code);
}

static bool is_wanted(const struct settings *settings, enum traced_kind kind, const char *name)
{
    bool has_faults = settings->with_major_faults || settings->with_minor_faults;
    vec_each (pattern, &settings->tracepoints)
        if (kind == TRACED_TRACEPOINT && fnmatch(*pattern, name, 0) == 0)
            return true;
    if (kind == TRACED_MINOR_FAULT || kind == TRACED_MAJOR_FAULT)
        return !has_faults || (kind == TRACED_MINOR_FAULT ? settings->with_minor_faults
                                                          : settings->with_major_faults);
    return kind >= TRACED_ENTRY && !settings->request.omits_calls;
}

static struct error *choose_recorded(const struct settings *settings, struct sample_teller *teller,
                                     const struct replay *replay)
{
    bool has_any = false;
    for (size_t i = 0; i < teller->events.count; i++) {
        struct told_event *told = &teller->events.items[i];
        if (!is_wanted(settings, told->kind, replay->recording.events.events.items[i].name))
            told->kind = TRACED_NOTHING;
        has_any |= told->kind != TRACED_NOTHING;
    }
    return has_any
               ? NULL
               : error_remedy(error_new("%s has no system calls, page faults or tracepoints of -e",
                                        replay->file.name),
                              "Record calls with 'ferv trace record', or use 'ferv script'.");
}

static void print_recorded(struct session *session, struct reading *reading,
                           struct sample_teller *teller)
{
    struct trace_printer *printer = &session->printer;
    struct trace_filter *filter = &session->settings->filter;
    syscall_totals totals = {0};
    struct record record;
    for (struct thread *thread; !printer->out.failure && !trace_printer_is_full(printer) &&
                                replay_next(&reading->replay, &record, &thread);) {
        filter->from = filter->from ? filter->from : record.time + session->settings->delay;
        sample_teller_add(teller, thread, &record);
    }
    trace_printer_finish(printer, &totals, tally_lost(&reading->replay.tally));
    out_flush(&printer->out);
    vec_deinit(&totals);
    reading_note_gaps(reading);
    console_warn_all(&reading->console, &reading->caveats);
}

static struct error *read_recording(struct session *session, struct reading *reading)
{
    struct settings *settings = session->settings;
    struct replay *replay = &reading->replay;
    struct sample_teller teller;
    if (!replay->arch)
        return error_new("ferv does not know the system calls of the processor of %s",
                         replay->file.name);
    TRY(choose_calls(session, replay->arch));
    TRY(open_output(session, replay->arch));
    sample_teller_init(&teller, &(struct sample_teller_setup){
                                    .events = &replay->recording.events,
                                    .tracing_data = &replay->recording.tracing_data,
                                    .machine = &replay->machine,
                                    .arch = replay->arch,
                                    .sink = trace_printer_sink(&session->printer),
                                    .joins_calls = true,
                                    .prints_as_kernel = settings->request.prints_as_kernel});
    struct error *error = choose_recorded(settings, &teller, replay);
    if (!error)
        print_recorded(session, reading, &teller);
    sample_teller_deinit(&teller);
    return error_first(error, out_finish(&session->printer.out));
}

static struct error *trace_recording(struct session *session)
{
    struct settings *settings = session->settings;
    const struct target *target = &settings->request.samples.target;
    if (target->command || target->cgroup || target_is_search(target) || target->takes_tree ||
        settings->ignores_children)
        return error_usage(
            "-i takes -p, -t and -C, and no command, -G, -u, --process, --tree or --no-inherit");
    vec_each (event, &settings->request.samples.events.events)
        if (event->filter)
            return error_usage("--filter is the kernel's, and cannot be used with -i");
    settings->request.omits_calls |=
        settings->tracepoints.count && !settings->names.count && !settings->asks_for_calls;
    add_all(&settings->filter.pids, &target->pids);
    add_all(&settings->filter.tids, &target->tids);
    struct reading reading;
    struct error *error = reading_open(&reading, &settings->reading);
    return reading_close(&reading, error ? error : read_recording(session, &reading));
}

static struct error *trace(struct settings *settings, int *exit_code)
{
    struct session session = {.settings = settings, .file = -1};
    struct trace_choice *choice = &settings->choice;
    struct console console;
    choice->only_summary |= choice->with_errnos && !choice->with_summary;
    settings->request.with_stacks |= settings->style.most_frames || choice->least_stack;
    settings->style.hides_comm = !settings->shows_comm;
    add_all(&settings->filter.cpus, &settings->request.samples.target.cpus);
    console_init(&console);
    struct error *error = settings->reading.input.path
                              ? trace_recording(&session)
                              : trace_live(&session, &console.diag, exit_code);
    console_deinit(&console);
    trace_printer_deinit(&session.printer);
    fd_close(&session.file);
    return error;
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {.shows_comm = true};
    char **command = NULL;
    struct error *error =
        options_parse(&trace_command, command_words(arguments), &settings, &command);
    settings.request.samples.target.command = command;
    if (settings.reading.input.path)
        error_destroy(TAKE(settings.unknown));
    error = error_first(settings.unknown, error);
    error = error ? error : trace(&settings, exit_code);
    if (is_called_perf(arguments)) /* perf's trace does not pass on its command's status */
        *exit_code = 0;
    string_vec_deinit(&settings.names);
    string_vec_deinit(&settings.tracepoints);
    trace_filter_deinit(&settings.filter);
    record_request_deinit(&settings.request.samples);
    return error;
}

static struct error *run_record(char **arguments, int *exit_code)
{
    char *first[] = {arguments[0], (char[]){"record"}, (char[]){"-m1024"}, (char[]){"-c1"},
                     (char[]){"-eraw_syscalls:sys_enter,raw_syscalls:sys_exit"}};
    VEC(char *) words = {0};
    array_each (word, first)
        vec_push(&words, *word);
    for (char **word = subcommand_words(arguments); *word; word++)
        vec_push(&words, *word);
    vec_push(&words, NULL);
    struct error *error = record_command.run(words.items, exit_code);
    vec_deinit(&words);
    return error;
}

const struct command trace_command = {
    "trace",
    "Show each system call, or their totals",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.samples.target)},
     {options, 0},
     {filter_options, SETTING(request.samples.events)},
     {trace_rows, 0}},
    run,
};

const struct command trace_record_command = {
    "trace record",      "Record system calls for 'trace -i'; it takes all of record's options",
    "[--] [COMMAND...]", {{target_options, 0}},
    run_record,
};
