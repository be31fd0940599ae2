
#include "analysis/verdict/book_caveats.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/record_options.h"
#include "cli/text_file.h"
#include "pipeline/live/counting.h"
#include "view/text/count_view.h"

#define COMPARED_RUNS 10
#define SHELL_CHARACTERS "|&;<>()$`\\\"'*?[#~={\n"

struct settings {
    struct count_request request;
    struct count_style style;
    u64 runs;
    const char *output;
    bool appends, compares;
};

struct session {
    struct settings *settings;
    struct console console;
    struct out out;
    struct count_table tables[2], *table;
    u64 intervals;
    int exit_code; /* the first that was not 0 */
    bool was_interrupted, has_warned;
};

static struct error *add_detail(void *field, UNUSED const char *value)
{
    ++*(unsigned *)field;
    return NULL;
}

static struct error *split_by_cpu(void *field, UNUSED const char *value)
{
    *(enum count_split *)field = SPLIT_CPUS;
    return NULL;
}

static struct error *split_by_thread(void *field, UNUSED const char *value)
{
    *(enum count_split *)field = SPLIT_THREADS;
    return NULL;
}

static struct error *set_interval(void *field, const char *value)
{
    TRY(set_milliseconds(field, value));
    return *(u64 *)field >= 1000000 ? NULL : option_expected("a millisecond or more");
}

static struct error *set_separator(void *field, const char *value)
{
    return set_text(field, text_equal(value, "\\t") ? "\t" : value);
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'e', "event", "EVENT,...", add_events, SETTING(request.events),
     "what to count; 'ferv list' shows the choice", 0},
    {'d', "detailed", NULL, add_detail, SETTING(request.detail),
     "also count the data caches; twice, the other caches and TLBs; three times, prefetches", 0},
    {'r', "repeat", "N", set_count, SETTING(runs), "run it N times, and give the mean and spread",
     0},
    {0, "compare", NULL, set_true, SETTING(compares),
     "take two commands, each as one word; run them in turn (default: 10 times each), and give "
     "each count's change",
     0},
    {'I', "interval-print", "MS", set_interval, SETTING(request.interval),
     "print the counts of each interval", 0},
    {0, "interval-count", "N", set_count, SETTING(request.interval_limit),
     "stop after this many intervals", 0},
    {'A', "no-aggr", NULL, split_by_cpu, SETTING(request.split),
     "with -a or -C, a row for each CPU", 0},
    {0, "per-thread", NULL, split_by_thread, SETTING(request.split),
     "with -p or -t, a row for each thread and what it starts", 0},
    {0, "hybrid-merge", NULL, set_true, SETTING(style.hides_parts),
     "on a hybrid CPU, give only each event's sum over all cores", 0},
    {'i', "no-inherit", NULL, set_true, SETTING(request.ignores_children),
     "leave out new threads and children", 0},
    {'D', "delay", "MS", set_milliseconds, SETTING(request.delay),
     "start counting after this many milliseconds", 0},
    {0, "timeout", "MS", set_interval, SETTING(request.duration),
     "stop after this many milliseconds, and end the command", 0},
    {0, "sampler", "KIND", set_sampler, SETTING(request.sampler),
     "perf; ptrace, which here means rusage and /proc; or auto (the default), which takes those "
     "where perf events are refused",
     0},
    {'o', "output", "FILE", set_text, SETTING(output), "print to this file, not standard error", 0},
    {0, "append", NULL, set_true, SETTING(appends), "add to the end of that file", 0},
    {'x', "field-separator", "TEXT", set_separator, SETTING(style.separator),
     "print fields with this between them", 0},
    {'j', "json-output", NULL, set_true, SETTING(style.as_json),
     "print a line of JSON for each row", 0},
    {'B', "big-num", NULL, set_true, SETTING(style.groups_digits),
     "put commas in large numbers, as is the default in text", 0},
    {0, "no-big-num", NULL, set_false, SETTING(style.groups_digits), "leave the commas out", 0},
    {0},
};

static struct error *check(const struct settings *settings)
{
    const struct count_request *request = &settings->request;
    const struct target *target = &request->target;
    char *const *words = target->command;
    if (settings->compares && (!target_is_command(target) || !words[1] || words[2] ||
                               request->interval || settings->runs == 1))
        return error_remedy(
            error_usage("--compare takes two commands and two runs or more, and no -I or target"),
            "Quote each, as in: ferv stat --compare './old input' './new input'");
    if (settings->runs > 1 && (!words || request->interval || request->split == SPLIT_THREADS))
        return error_usage("-r needs a command, and cannot be combined with -I or --per-thread");
    if (request->interval_limit && !request->interval)
        return error_usage("--interval-count needs -I");
    if (request->split == SPLIT_CPUS && !target_is_cpu_wide(target))
        return error_usage("-A needs -a or -C");
    if (request->split == SPLIT_THREADS && !target_is_attached(target))
        return error_usage("--per-thread needs -p or -t");
    if (target_is_attached(target) && target->cpus.count)
        return error_usage("stat cannot combine -C with -p or -t");
    if (settings->style.as_json && settings->style.separator)
        return error_usage("-x and -j cannot be combined");
    return NULL;
}

static void check_coverage(struct session *session, const struct counts *counts)
{
    const struct count_request *request = &session->settings->request;
    string_vec caveats = {0};
    if (session->has_warned || !target_is_command(&request->target) || request->ignores_children)
        return;
    caveats_of_counts(&caveats, &request->events, counts);
    session->has_warned = caveats.count;
    console_warn_all(&session->console, &caveats);
    string_vec_deinit(&caveats);
}

static void take_counts(void *context, const struct counts *counts, u64 elapsed)
{
    struct session *session = context;
    const struct settings *settings = session->settings;
    if (!session->table)
        return;
    check_coverage(session, counts);
    count_table_add(session->table, &settings->request.events, counts);
    if (!settings->request.interval)
        return;
    counts_print_interval(&session->out, &settings->style, session->table, session->intervals++,
                          elapsed);
    out_flush(&session->out);
    count_table_deinit(session->table);
}

/* With no table, the counts are thrown away. */
static struct error *run_once(struct session *session, struct count_table *table)
{
    struct count_result result;
    session->table = table;
    TRY(count_run(&session->settings->request, &session->console.diag,
                  &(struct count_sink){take_counts, session}, &result));
    session->exit_code = session->exit_code ? session->exit_code : result.exit_code;
    session->was_interrupted = result.was_interrupted;
    return NULL;
}

static char *title_of(const struct target *target)
{
    buffer title = {0};
    const i32_vec *ids = target->pids.count   ? &target->pids
                         : target->tids.count ? &target->tids
                                              : &target->cpus;
    buffer_text(&title, ids == &target->pids        ? "process id '"
                        : ids == &target->tids      ? "thread id '"
                        : ids->count                ? "'CPU(s) "
                        : target_is_command(target) ? "'"
                                                    : "'system wide");
    for (size_t i = 0; i < ids->count - target->descendants; i++)
        buffer_printf(&title, "%s%d", i ? "," : "", ids->items[i]);
    for (char *const *word = target->command; target_is_command(target) && *word; word++)
        buffer_printf(&title, "%s%s", word == target->command ? "" : " ", *word);
    buffer_u8(&title, '\'');
    target_put_descendants(&title, target);
    return buffer_as_text(&title);
}

static struct error *count(struct session *session)
{
    const struct settings *settings = session->settings;
    for (u64 run = 0; run < MAX(settings->runs, 1) && !session->was_interrupted; run++)
        TRY(run_once(session, session->tables));
    AUTO_FREE char *title = title_of(&settings->request.target);
    if (!settings->request.interval)
        counts_print(&session->out, &settings->style, session->tables, title);
    return NULL;
}

/* A shell would add its own start to the counts, so it is used only where one of them needs it. */
static struct error *run_side(struct session *session, char *const commands[2], size_t side,
                              bool is_counted)
{
    string_vec words = {0};
    if (strpbrk(commands[0], SHELL_CHARACTERS) || strpbrk(commands[1], SHELL_CHARACTERS)) {
        text_split(&words, "sh -c", " ");
        vec_push(&words, xstrdup(commands[side]));
    } else {
        text_split(&words, commands[side], " \t");
    }
    vec_push(&words, NULL);
    session->settings->request.target.command = words.items;
    struct error *error = words.count > 1
                              ? run_once(session, is_counted ? &session->tables[side] : NULL)
                              : error_usage("command %c is empty", (int)('A' + side));
    string_vec_deinit(&words);
    return error;
}

/* The order is A B B A, so that a steady drift in the machine's speed favours neither. */
static struct error *compare(struct session *session)
{
    const struct settings *settings = session->settings;
    char *const *commands = settings->request.target.command;
    u64 runs = settings->runs ? settings->runs : COMPARED_RUNS;
    for (u64 turn = 0; turn / 2 <= runs; turn++) {
        size_t side = (turn + 1) / 2 % 2;
        TRY(run_side(session, commands, side, turn >= 2)); /* the first of each warms the caches */
        if (session->was_interrupted || session->exit_code) {
            diag_warn(&session->console.diag, "nothing is compared, as '%s' %s", commands[side],
                      session->was_interrupted ? "was interrupted" : "failed");
            return NULL;
        }
    }
    change_list changes = {0};
    changes_between(&changes, &session->tables[0], &session->tables[1]);
    changes_print(&session->out, &settings->style, &changes, commands, runs);
    vec_deinit(&changes);
    return NULL;
}

static struct error *measure(struct session *session)
{
    struct settings *settings = session->settings;
    AUTO_CLOSE int file = -1;
    TRY(check(settings));
    TRY(count_prepare(&settings->request, &session->console.diag));
    settings->style.cgroup = settings->request.target.cgroup;
    settings->style.is_repeated = settings->runs > 1;
    settings->style.groups_digits &= !settings->style.separator;
    if (settings->output && !text_equal(settings->output, "-")) {
        TRY((settings->appends ? text_file_open_to_append : text_file_open)(settings->output,
                                                                            &file));
        session->out.fd = file;
    }
    struct error *error = settings->compares ? compare(session) : count(session);
    return error_first(error, out_finish(&session->out));
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {.style.groups_digits = true};
    struct session session = {.settings = &settings, .out.fd = STDERR_FILENO};
    char **command = NULL;
    struct error *error =
        options_parse(&stat_command, command_words(arguments), &settings, &command);
    settings.request.target.command = command;
    console_init(&session.console);
    if (!error)
        error = measure(&session);
    *exit_code = session.exit_code;
    array_each (table, session.tables)
        count_table_deinit(table);
    console_deinit(&session.console);
    count_request_deinit(&settings.request);
    return error;
}

const struct command stat_command = {
    "stat",
    "Count events for a command, running processes or the system",
    "[--] [COMMAND...]",
    {{target_options, SETTING(request.target)}, {options, 0}},
    run,
};
