#include "cli/records/default_output.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"

/* The shell may not have started the next command yet. */
#define READER_TRIES 50
#define READER_PAUSE_US 2000

static bool process_has_pipe(i32 pid, int fd, const struct stat *pipe)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", pid, fd);
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == pipe->st_dev &&
           status.st_ino == pipe->st_ino;
}

/* The commands of a pipeline have one parent. */
static bool sister_reads(const struct stat *pipe)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/task/%d/children", getppid(), getppid());
    string_vec sisters = {0};
    bool found = false;
    u64 pid;
    text_split(&sisters, text ? text : "", " ");
    vec_each (sister, &sisters)
        found |= text_to_u64(*sister, &pid) && process_has_pipe((i32)pid, STDIN_FILENO, pipe);
    string_vec_deinit(&sisters);
    return found;
}

const char *default_output(bool as_perf)
{
    struct stat pipe;
    if (!as_perf || fstat(STDOUT_FILENO, &pipe) != 0 || !S_ISFIFO(pipe.st_mode) ||
        process_has_pipe(getppid(), STDOUT_FILENO, &pipe) ||
        process_has_pipe(getpid(), STDERR_FILENO, &pipe))
        return DEFAULT_RECORDING;
    for (int try = 0; try < READER_TRIES; try++) {
        if (sister_reads(&pipe))
            return "-";
        usleep(READER_PAUSE_US);
    }
    return DEFAULT_RECORDING;
}
