#include "formats/output_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define FOLDER_LOCK_TRIES 500
#define FOLDER_LOCK_PAUSE_US 1000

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

/* Why rename() would refuse to move or replace it, or 0. */
static int obstacle_to_moving(const char *path, const char *folder)
{
    struct statx status;
    struct stat parent;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_UID, &status) != 0)
        return errno == ENAMETOOLONG ? errno : 0;
    bool is_anothers = stat(folder, &parent) == 0 && (parent.st_mode & S_ISVTX) && geteuid() &&
                       geteuid() != status.stx_uid && geteuid() != parent.st_uid;
    if (is_anothers || (status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)))
        return EPERM;
    return status.stx_attributes & STATX_ATTR_MOUNT_ROOT ? EBUSY
           : S_ISDIR(status.stx_mode)                    ? EISDIR
                                                         : 0;
}

static struct error *cannot_move(const char *path, const char *old, int cause)
{
    return error_remedy(error_new("cannot move %s to %s: %s", path, old, strerror(cause)),
                        "Move it yourself, or choose another file with -o FILE.");
}

/* The file gets its name when the command has started, which is too late to fail. */
static struct error *check_name(const char *path, const char *folder, bool keeps_earlier)
{
    AUTO_FREE char *old = xasprintf("%s.old", path);
    int cause = obstacle_to_moving(path, folder);
    if (!keeps_earlier)
        return cause ? cannot_write(path, cause) : NULL;
    cause = cause ? cause : obstacle_to_moving(old, folder);
    return cause ? cannot_move(path, old, cause) : NULL;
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
    TRY(check_name(file->path, folder, exists && status.st_size));
    file->fd = *path ? mkostemp(temporary, O_CLOEXEC) : -1;
    if (file->fd < 0)
        return cannot_write(path, *path ? errno : ENOENT);
    flock(file->fd, LOCK_EX | LOCK_NB);
    file->temporary = TAKE(temporary);
    return NULL;
}

static bool is_being_written(const char *path)
{
    AUTO_CLOSE int fd = file_open_direct(ROOT_OWN, path);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* Recorders take turns to move files. Anyone else may hold the lock for ever, and is passed by. */
static int lock_folder_of(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int i = 0;
         i < FOLDER_LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; i++)
        usleep(FOLDER_LOCK_PAUSE_US);
    return fd;
}

static struct error *move_to_free_name(const char *path)
{
    struct stat status;
    for (unsigned number = 2;; number++) {
        AUTO_FREE char *other = xasprintf("%s.%u", path, number);
        if (lstat(other, &status) != 0)
            return rename(path, other) == 0 ? NULL : cannot_move(path, other, errno);
    }
}

static struct error *move_aside(const char *path)
{
    struct stat status;
    AUTO_FREE char *old = xasprintf("%s.old", path);
    if (stat(path, &status) != 0 || (!status.st_size && !is_being_written(path)))
        return NULL;
    if (is_being_written(old))
        TRY(move_to_free_name(old));
    return rename(path, old) == 0 ? NULL : cannot_move(path, old, errno);
}

struct error *output_file_commit(struct output_file *file)
{
    if (!file->temporary)
        return NULL;
    AUTO_CLOSE UNUSED int turn = file->holds_folder ? -1 : lock_folder_of(file->path);
    TRY(move_aside(file->path));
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

static bool is_file(const char *path, const struct stat *file)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* Spelt like the name that it had, if it is still in that folder. */
static char *find_new_name(const char *path, const char *link, const struct stat *file)
{
    AUTO_FREE char *real = realpath(link, NULL);
    if (!is_file(real, file))
        return NULL;
    AUTO_FREE char *beside =
        xasprintf("%.*s%s", (int)(path_base(path) - path), path, path_base(real));
    return is_file(beside, file) ? TAKE(beside) : TAKE(real);
}

struct kept_file *output_file_keep(const struct output_file *file, const struct diag *diag)
{
    struct stat status;
    struct kept_file kept = {0};
    if (text_equal(file->path, "-") || fstat(file->fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (kept.fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return NULL;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", kept.fd);
    if (is_file(file->path, &status))
        kept.name = xstrdup(file->path);
    else if ((kept.name = find_new_name(file->path, link, &status)))
        diag_warn(diag, "this recording is now %s: it was moved while it was written%s", kept.name,
                  access(file->path, F_OK) == 0 ? ", and another has its name" : "");
    else
        diag_warn(diag, "%s was removed while it was written, so this recording is not kept",
                  file->path);
    kept.name = kept.name ? kept.name : xstrdup(file->path);
    kept.path = is_file(link, &status) ? TAKE(link) : xstrdup(kept.name);
    return xclone(&kept, sizeof(kept));
}

void kept_file_destroy(struct kept_file *kept)
{
    if (!kept)
        return;
    close(kept->fd);
    free(kept->name);
    free(kept->path);
    free(kept);
}
