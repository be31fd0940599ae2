#include "cli/text_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "formats/layout.h"

static struct error *refuse_recording(const char *path, const char *option)
{
    AUTO_CLOSE int old = file_open_confined(ROOT_OWN, path);
    u64 magic = 0;
    file_read_at(old, &magic, sizeof(magic), 0);
    if (magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC))
        return error_remedy(error_usage("%s is a recording, and would be lost", path),
                            "Choose another file with %s.", option);
    return NULL;
}

static struct error *cannot_write(const char *path, const char *option)
{
    return error_remedy(error_new("cannot write %s: %s", path, strerror(errno)),
                        "Choose another file with %s.", option);
}

static struct error *open_as(const char *path, int flags, int *fd)
{
    TRY(refuse_recording(path, "-o"));
    *fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    return *fd >= 0 ? NULL : cannot_write(path, "-o");
}

struct error *text_file_open(const char *path, int *fd)
{
    return open_as(path, O_TRUNC, fd);
}

struct error *text_file_open_to_append(const char *path, int *fd)
{
    return open_as(path, O_APPEND, fd);
}

struct error *text_file_check(const char *path, const char *option)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    TRY(refuse_recording(path, option));
    if (exists && S_ISFIFO(status.st_mode)) /* its reader would take the trial for the whole */
        return access(path, W_OK) == 0 ? NULL : cannot_write(path, option);
    AUTO_CLOSE int trial = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    if (trial < 0)
        return cannot_write(path, option);
    AUTO_FREE char *made = exists ? NULL : realpath(path, NULL);
    if (made)
        unlink(made);
    return NULL;
}
