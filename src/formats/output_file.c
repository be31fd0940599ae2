#include "formats/output_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

static struct error *cannot_write(const char *path, int cause)
{
    return error_remedy(error_new("cannot write %s: %s", path, strerror(cause)),
                        "Choose a file in a folder that you can write to, with -o FILE.");
}

static struct error *open_standard_output(struct output_file *file)
{
    if (isatty(STDOUT_FILENO))
        return error_remedy(error_usage("a recording cannot be written to a terminal"),
                            "Pipe it into 'ferv report -i -', or name a file with -o FILE.");
    file->is_pipe = true;
    file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return file->fd < 0 ? cannot_write("standard output", errno) : NULL;
}

struct error *output_file_open(struct output_file *file, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    *file = (struct output_file){.fd = -1, .path = xstrdup(path)};
    if (text_equal(path, "-"))
        return open_standard_output(file);
    if (exists && !S_ISREG(status.st_mode)) {
        file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        if (file->fd < 0)
            return cannot_write(path, errno);
        file->is_pipe = lseek(file->fd, 0, SEEK_CUR) < 0;
        return NULL;
    }
    /* Such a name is the system's link to a file that is already open, and is not ours to move. */
    char *real = exists && (text_starts(path, "/dev/") || text_starts(path, "/proc/"))
                     ? realpath(path, NULL)
                     : NULL;
    if (real) {
        free(file->path);
        file->path = real;
    }
    AUTO_FREE char *folder = path_folder(file->path);
    AUTO_FREE char *temporary = xasprintf("%s/.ferv-XXXXXX", folder);
    file->fd = *path ? mkostemp(temporary, O_CLOEXEC) : -1;
    if (file->fd < 0)
        return cannot_write(path, *path ? errno : ENOENT);
    file->temporary = TAKE(temporary);
    return NULL;
}

struct error *output_file_commit(struct output_file *file)
{
    if (!file->temporary)
        return NULL;
    struct stat status;
    AUTO_FREE char *old = xasprintf("%s.old", file->path);
    if (stat(file->path, &status) == 0 && status.st_size && rename(file->path, old) != 0)
        return error_remedy(error_new("cannot move %s to %s: %s", file->path, old, strerror(errno)),
                            "Move it yourself, or choose another file with -o FILE.");
    if (rename(file->temporary, file->path) != 0)
        return cannot_write(file->path, errno);
    free(TAKE(file->temporary));
    return NULL;
}

void output_file_close(struct output_file *file)
{
    if (file->temporary)
        unlink(file->temporary);
    fd_close(&file->fd);
    free(TAKE(file->temporary));
    free(TAKE(file->path));
}
