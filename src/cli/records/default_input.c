#include "cli/records/default_input.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/process/proc.h"
#include "cli/commands.h"
#include "cli/console.h"

#define MAGIC_SIZE 8
/* In milliseconds. The first lets the rest of a pipeline start. */
#define FIRST_WAIT 50
#define WAIT_BEFORE_FILE 1000
#define WAIT_BEFORE_FAILURE 3000

enum writer {
    WRITER_NONE,
    WRITER_OTHER,
    WRITER_RECORDER,
};

/* Also through sudo or ssh, which may first ask for a password. */
static bool records_to_output(const char *line)
{
    static const char *const outputs[] = {"o - ", "o- ", "--output - ", "--output=- "};
    AUTO_FREE char *ended = xasprintf("%s ", line);
    const char *command = strstr(ended, " record ");
    array_each (output, outputs)
        if (command && strstr(command, *output))
            return true;
    return false;
}

/* Under that name, it takes no -o to record into a pipeline. */
static bool is_perf_recording(const char *line)
{
    AUTO_FREE char *program = xstrndup(line, strcspn(line, " "));
    return is_called_perf(&program) && strstr(line, " record ");
}

static enum writer writer_of(i32 pid, const struct stat *pipe)
{
    AUTO_FREE char *output = xasprintf("/proc/%d/fd/%d", pid, STDOUT_FILENO);
    struct stat status;
    bool is_seen = stat(output, &status) == 0;
    /* Another user's descriptors are hidden, but a pipeline is of one process group. */
    if (is_seen ? status.st_dev != pipe->st_dev || status.st_ino != pipe->st_ino
                : errno != EACCES || getpgid(pid) != getpgrp())
        return WRITER_NONE;
    AUTO_FREE char *line = proc_read_command_line(pid);
    if (line && (records_to_output(line) || (is_seen && is_perf_recording(line))))
        return WRITER_RECORDER;
    return is_seen ? WRITER_OTHER : WRITER_NONE;
}

/* A pipe that was merely inherited, as from sshd or a harness, is no process's standard output. */
static enum writer find_writer(const struct stat *pipe)
{
    enum writer found = WRITER_NONE;
    i32_vec pids = {0};
    proc_list_processes(&pids);
    vec_each (pid, &pids) {
        enum writer writer = writer_of(*pid, pipe);
        found = MAX(found, writer);
    }
    vec_deinit(&pids);
    return found;
}

static bool has_news(int milliseconds)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds));
}

static void warn_of_silence(void)
{
    struct console console;
    console_init(&console);
    diag_warn(&console.diag, "nothing has come on standard input, so " DEFAULT_RECORDING
                             " is read. Add '-i -' to wait for the pipe.");
    console_deinit(&console);
}

/* A pipe may stay open and silent for ever, so only a recorder is waited for without end. */
static void wait_for_pipe(const struct stat *pipe, bool as_perf)
{
    if (has_news(FIRST_WAIT))
        return;
    enum writer writer;
    while ((writer = find_writer(pipe)) == WRITER_RECORDER)
        if (has_news(WAIT_BEFORE_FILE))
            return;
    bool has_file = access(DEFAULT_RECORDING, F_OK) == 0;
    if ((writer || (as_perf && !has_file)) &&
        !has_news(has_file ? WAIT_BEFORE_FILE : WAIT_BEFORE_FAILURE))
        warn_of_silence();
}

/* It takes nothing out of the pipe. */
static bool starts_as_recording(void)
{
    int ends[2];
    char magic[MAGIC_SIZE];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    AUTO_CLOSE int copy = ends[0];
    bool has_magic = tee(STDIN_FILENO, ends[1], MAGIC_SIZE, SPLICE_F_NONBLOCK) == MAGIC_SIZE &&
                     read(copy, magic, MAGIC_SIZE) == MAGIC_SIZE;
    close(ends[1]);
    return has_magic &&
           (memmem(magic, MAGIC_SIZE, "PERF", 4) || memmem(magic, MAGIC_SIZE, "FREP", 4));
}

const char *default_input(bool as_perf)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return DEFAULT_RECORDING;
    wait_for_pipe(&status, as_perf);
    return starts_as_recording() ? "-" : DEFAULT_RECORDING;
}
