#include "formats/input_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define COPY_SIZE (256 * KIB)
#define RELEASE_UNIT (64 * KIB)

static struct error *cannot_read(const char *name, int cause)
{
    struct error *error = error_new("cannot read %s: %s", name, strerror(cause));
    if (cause == EACCES)
        return error_remedy(error, "A recording is private to the user who made it: run as that "
                                   "user, or change the file's owner.");
    return error_remedy(error, "Make a recording with 'ferv record', or name one with -i FILE.");
}

/* Names come at a recording's end and are needed from its start, so a pipe is read whole first. */
static struct error *spool(const char *name, int *fd)
{
    AUTO_CLOSE int source = fd_take(fd);
    AUTO_FREE u8 *block = xalloc(COPY_SIZE);
    *fd = file_create_temporary();
    for (ssize_t size, total = 0; (size = TEMP_FAILURE_RETRY(read(source, block, COPY_SIZE)));) {
        if (size < 0)
            return cannot_read(name, errno);
        if (!file_write_all(*fd, block, (size_t)size))
            return error_remedy(error_new("cannot keep a copy of %s: %s", name, strerror(errno)),
                                "Set TMPDIR to a folder with more room.");
        if (!total && size >= 8 && !memmem(block, 8, "PERF", 4) && !memmem(block, 8, "FREP", 4))
            break; /* not a recording, and it may never end */
        total += size;
    }
    return NULL;
}

struct error *input_file_open(struct input_file *file, const char *path, bool force)
{
    bool is_standard = text_equal(path, "-");
    *file = (struct input_file){.name = is_standard ? "standard input" : path};
    AUTO_CLOSE int fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return cannot_read(file->name, errno);
    if (isatty(fd))
        return error_remedy(error_usage("%s is a terminal, not a recording", file->name),
                            "Pipe a recording in, or name one with -i FILE.");
    if (!S_ISREG(status.st_mode))
        TRY(spool(file->name, &fd));
    else if (!force && !is_standard && status.st_uid && status.st_uid != geteuid())
        return error_remedy(error_new("%s belongs to another user", path),
                            "Add -f to read it anyway.");
    else
        file->mtime = timespec_to_ns(status.st_mtim);
    off_t size = lseek(fd, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (bytes == MAP_FAILED)
        return cannot_read(file->name, errno);
    file->bytes = bytes;
    file->size = bytes ? (u64)size : 0;
    return NULL;
}

void input_file_release(const struct input_file *file, const u8 *from, const u8 *to)
{
    size_t start = (size_t)(from - file->bytes) / RELEASE_UNIT * RELEASE_UNIT;
    madvise((void *)(file->bytes + start), (size_t)(to - file->bytes) - start, MADV_DONTNEED);
}

void input_file_close(struct input_file *file)
{
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    file->bytes = NULL;
}
