#include "cli/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "analysis/verdict/book_caveats.h"
#include "analysis/verdict/caveats.h"
#include "analysis/verdict/script_caveats.h"
#include "analysis/verdict/stack_caveats.h"
#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "cli/commands.h"
#include "view/text/header_view.h"

struct error *recording_needs_target(const struct command *command, const struct target *target)
{
    if (target_is_named(target))
        return NULL;
    return error_remedy(
        error_usage("%s needs something to profile", command->name),
        "Give a command, as in 'ferv %s -- ./app', or a running process with -p PID.",
        command->name);
}

struct error *recording_needs_file(const struct command *command, const char *path)
{
    struct stat status;
    if (text_equal(path, "-") ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return error_remedy(
            error_usage("%s reads its recording back, so it needs an ordinary file", command->name),
            "Name one with -o FILE.");
    return NULL;
}

static void print_as_perf(struct console *console, const char *path,
                          const struct record_result *result)
{
    AUTO_BUFFER samples = {0};
    if (result->samples && !text_equal(path, "-"))
        buffer_printf(&samples, " (%" PRIu64 " samples)", result->samples);
    diag_emit(&console->diag, DIAG_LOG,
              "[ perf record: Woken up %" PRIu64 " times to write data ]\n"
              "[ perf record: Captured and wrote %.3f MB %s%s ]",
              MAX(result->wakes, 1), (double)result->file_size / MIB, path,
              buffer_as_text(&samples));
}

static void print_closing_line(struct console *console, const struct record_request *request,
                               const struct record_result *result)
{
    AUTO_FREE char *path =
        xasprintf("%s%s", request->output, request->plan.has_timestamp ? ".<timestamp>" : "");
    const struct tally *tally = &result->tally;
    string_vec caveats = {0};
    AUTO_BUFFER stacks = {0};
    caveats_of_sampling(&caveats, tally, result->busy_time);
    caveats_of_books(&caveats, &result->books, false);
    caveats_of_stacks(&caveats, tally, true);
    caveats_of_marks(&caveats, tally);
    console_warn_all(console, &caveats);
    string_vec_deinit(&caveats);
    if (is_called_perf((char **)request->command_line)) {
        print_as_perf(console, path, result);
        return;
    }
    tally_put_stack_shares(&stacks, tally);
    diag_note(&console->diag, "recorded %" PRIu64 " samples to %s (%s), %" PRIu64 " lost%s",
              result->samples, text_equal(path, "-") ? "standard output" : path,
              printable_size(result->file_size).text, tally_lost(tally), buffer_as_text(&stacks));
}

static void describe_event(buffer *line, const struct event *event, const char *flag)
{
    buffer_text(line, event->name);
    if (flag && text_equal(flag, "-v")) {
        buffer_text(line, ": ");
        attr_put_text(line, &event->attr);
    } else if (flag && text_equal(flag, "-F")) {
        buffer_printf(line, ": sample_%s=%llu", event->attr.freq ? "freq" : "period",
                      event->attr.sample_period);
    }
}

struct error *recording_make(struct record_request *request, struct console *console,
                             int *exit_code)
{
    struct record_result result;
    TRY(record_request_check(request));
    request->describe_event = describe_event;
    if (!request->target.command && !request->duration && isatty(STDERR_FILENO))
        diag_note(&console->diag, "recording until Ctrl-C%s",
                  target_is_attached(&request->target) ? ", or until the target ends" : "");
    struct error *error = record_run(request, &console->diag, &result);
    if (!error && !request->is_read_back)
        print_closing_line(console, request, &result);
    *exit_code = result.exit_code;
    tally_deinit(&result.tally);
    books_deinit(&result.books);
    return error;
}

struct error *scratch_recording_create(char **path)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *folder =
        xasprintf("%s/ferv-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return error_remedy(error_new("cannot create %s: %s", folder, strerror(errno)),
                            "Set TMPDIR to a folder that you may write to.");
    *path = xasprintf("%s/perf.data", folder);
    return NULL;
}

void scratch_recording_remove(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    unlink(path);
    rmdir(folder);
}
