#include "cli/records/default_input.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"

#define MAGIC_SIZE 8

/* A pipe that was merely inherited may stay open and silent for ever. */
static bool is_written_by_sister(const struct stat *pipe)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/task/%d/children", getppid(), getppid());
    string_vec sisters = {0};
    bool found = false;
    text_split(&sisters, text ? text : "", " ");
    vec_each (pid, &sisters) {
        AUTO_FREE char *output = xasprintf("/proc/%s/fd/%d", *pid, STDOUT_FILENO);
        struct stat status;
        found |= stat(output, &status) == 0 && status.st_dev == pipe->st_dev &&
                 status.st_ino == pipe->st_ino;
    }
    string_vec_deinit(&sisters);
    return found;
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
    if (is_written_by_sister(&status) || (as_perf && access(DEFAULT_RECORDING, F_OK) != 0))
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1));
    return starts_as_recording() ? "-" : DEFAULT_RECORDING;
}
