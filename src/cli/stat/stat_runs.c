#include "cli/stat/stat_runs.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/verdict/book_caveats.h"
#include "base/text.h"
#include "capture/counting/cpu_seats.h"
#include "cli/record_options.h"
#include "cli/stat/stat_output.h"
#include "pipeline/counting/count_recorder.h"
#include "view/text/count_view.h"

#define COMPARED_RUNS 10
#define SHELL_CHARACTERS "|&;<>()$`\\\"'*?[#~={\n"

struct session {
    struct stat_settings *settings;
    struct stat_output output;
    struct count_recorder recorder;
    struct count_table tables[2], *table;
    u64 runs;
    int exit_code; /* the first that was not 0 */
    bool was_interrupted, has_warned;
};

static void check_coverage(struct session *session, const struct counts *counts)
{
    const struct count_request *request = &session->settings->request;
    string_vec caveats = {0};
    if (session->has_warned || !target_is_command(&request->target) || request->ignores_children)
        return;
    caveats_of_counts(&caveats, &request->events, counts);
    session->has_warned = caveats.count;
    console_warn_all(&session->output.console, &caveats);
    string_vec_deinit(&caveats);
}

static void log_raw_counts(const struct diag *diag, const struct evlist *events,
                           const struct counts *counts)
{
    for (size_t i = 0; i < events->events.count; i++) {
        const struct event *event = &events->events.items[i];
        struct count sum = event->tool ? counts_of_tool(counts, event->tool) : (struct count){0};
        for (size_t place = 0; place < counts_width(counts); place++) {
            count_add(&sum, counts_at(counts, i, place));
            sum.state = MAX(sum.state, counts_at(counts, i, place)->state);
        }
        if (sum.state == COUNT_UNSUPPORTED)
            diag_emit(diag, DIAG_LOG, "%s cannot be counted on this machine", event->name);
        else
            diag_emit(diag, DIAG_LOG, "%s: %" PRIu64 " %" PRIu64 " %" PRIu64, event->name,
                      sum.value, sum.enabled, sum.running);
    }
}

static void take_counts(void *context, const struct count_reading *reading)
{
    struct session *session = context;
    const struct stat_settings *settings = session->settings;
    const struct evlist *events = &settings->request.events;
    if (!session->table)
        return;
    if (reading->is_whole && !settings->request.interval)
        check_coverage(session, reading->total);
    if (settings->is_verbose)
        log_raw_counts(&session->output.diag, events, reading->total);
    if (settings->recording)
        count_recorder_add(&session->recorder, reading);
    if (settings->request.interval)
        stat_output_print_interval(&session->output, events, reading->interval, reading->elapsed);
    if (reading->is_last)
        stat_output_gather(&session->output, session->table, events, reading->total);
}

/* Returns a wait status. An interrupt is for the shell meanwhile, and then ends the runs. */
static int run_shell(struct session *session, const char *command)
{
    struct sigaction original;
    if (!command)
        return 0;
    AUTO_FREE char *script =
        xasprintf("%s%s", session->settings->request.keeps_stdout ? "exec >&2; " : "", command);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original);
    int status = system(script);
    sigaction(SIGCHLD, &original, NULL);
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGQUIT)) {
        session->was_interrupted = true;
        session->exit_code = 128 + WTERMSIG(status);
    }
    return status;
}

static int exit_code_of(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* With no table, the counts are thrown away. */
static struct error *run_once(struct session *session, struct count_table *table)
{
    struct stat_settings *settings = session->settings;
    const struct diag *diag = &session->output.diag;
    struct count_result result;
    session->table = table;
    if (settings->is_verbose && settings->runs > 1)
        diag_emit(diag, DIAG_LOG, "[ perf stat: executing run #%" PRIu64 " ... ]", ++session->runs);
    int status = run_shell(session, settings->before);
    if (session->was_interrupted)
        return NULL;
    if (status)
        return error_remedy(
            error_new("--pre '%s' ended with status %d", settings->before, exit_code_of(status)),
            "If the run should go ahead all the same, end that command with '|| true'.");
    if (settings->syncs)
        sync();
    TRY(count_run(&settings->request, diag, &(struct count_sink){take_counts, session}, &result));
    session->exit_code = session->exit_code ? session->exit_code : result.exit_code;
    session->was_interrupted = result.was_interrupted;
    if ((status = run_shell(session, settings->after)))
        diag_warn(diag, "--post '%s' ended with status %d", settings->after, exit_code_of(status));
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

static void print_totals(struct session *session)
{
    const struct stat_settings *settings = session->settings;
    AUTO_FREE char *title = title_of(&settings->request.target);
    if (session->tables->wall.count && (!settings->request.interval || settings->has_summary))
        stat_output_print(&session->output, session->tables, title);
    count_table_deinit(session->tables);
}

static struct error *count(struct session *session)
{
    u64 runs = MAX(session->settings->runs, 1);
    for (u64 run = 0; run < runs && !session->was_interrupted && !session->output.out.failure;
         run++) {
        TRY(run_once(session, session->tables));
        if (runs == RUNS_FOREVER)
            print_totals(session);
    }
    print_totals(session);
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
    const struct stat_settings *settings = session->settings;
    char *const *commands = settings->request.target.command;
    u64 runs = settings->runs ? settings->runs : COMPARED_RUNS;
    for (u64 turn = 0; turn / 2 <= runs; turn++) {
        size_t side = (turn + 1) / 2 % 2;
        TRY(run_side(session, commands, side, turn >= 2)); /* the first of each warms the caches */
        if (session->was_interrupted || session->exit_code) {
            diag_warn(&session->output.diag, "nothing is compared, as '%s' %s", commands[side],
                      session->was_interrupted ? "was interrupted" : "failed");
            return NULL;
        }
    }
    change_list changes = {0};
    changes_between(&changes, &session->tables[0], &session->tables[1]);
    if (!settings->is_quiet)
        changes_print(&session->output.out, &session->output.style, &changes, commands, runs);
    vec_deinit(&changes);
    return NULL;
}

static struct error *measure(struct session *session, char *const *arguments)
{
    struct stat_settings *settings = session->settings;
    struct count_request *request = &settings->request;
    if (settings->is_called_perf)
        target_keep_narrowest(&request->target, &session->output.diag);
    TRY(stat_settings_settle(settings));
    TRY(stat_output_check_descriptor(&session->output));
    TRY(count_prepare(request, &session->output.diag));
    TRY(stat_output_open(&session->output, &request->events));
    if (split_is_sum(settings->split))
        cpu_seats_read(&session->output.seats);
    if (settings->recording)
        TRY(count_recorder_open(
            &session->recorder, &request->events,
            &(struct count_file_setup){settings->split, request->interval, !settings->scales},
            arguments, settings->recording));
    return settings->compares ? compare(session) : count(session);
}

struct error *stat_runs_measure(struct stat_settings *settings, char *const *arguments,
                                int *exit_code)
{
    struct session session = {.settings = settings};
    stat_output_init(&session.output, settings);
    struct error *error = measure(&session, arguments);
    *exit_code = session.exit_code;
    array_each (table, session.tables)
        count_table_deinit(table);
    error = error_first(error, count_recorder_close(&session.recorder));
    return error_first(error, stat_output_close(&session.output));
}
