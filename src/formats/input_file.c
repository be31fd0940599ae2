#include "formats/input_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/inputs/pipe_input.h"

#define COPY_SIZE (256 * KIB)
#define RELEASE_UNIT (64 * KIB)
/* Zeros follow the file: an overwritten record may claim to be longer than it was. */
#define PADDING (128 * KIB)

/* A signal handler has no other way to them. */
static _Thread_local struct input_file *mapped_files;

static bool map_zeros(const u8 *place, size_t size)
{
    return mmap((void *)place, size, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
}

/* A page that a file no longer has raises SIGBUS. The read is tried again, and then finds zeros. */
static void on_bus_error(int signal_number, siginfo_t *info, UNUSED void *context)
{
    struct input_file *file = mapped_files;
    while (file && (uintptr_t)info->si_addr - (uintptr_t)file->bytes >= file->size + PADDING)
        file = file->next_mapped;
    if (file && map_zeros(file->bytes, file->size)) {
        file->has_faulted = true;
        return;
    }
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static bool read_tail(const struct input_file *file, u8 *tail)
{
    size_t size = MIN(file->size, INPUT_TAIL_SIZE);
    return file_read_at(file->fd, tail, size, file->size - size) == size;
}

static struct error *cannot_read(const char *name, int cause)
{
    struct error *error = error_new("cannot read %s: %s", name, strerror(cause));
    if (cause == EACCES)
        return error_remedy(error, "A recording is private to the user who made it: run as that "
                                   "user, or change the file's owner.");
    return error_remedy(error, "Make a recording with 'ferv record', or name one with -i FILE.");
}

/* Names come at a recording's end and are needed from its start, so a pipe is best read whole. */
static struct error *spool(struct input_file *file, bool may_be_live, int *fd)
{
    const char *name = file->name;
    struct pipe_start start = {0};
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
        if (may_be_live && pipe_start_is_enough(&start, source, *fd, (u64)total)) {
            file->rest = pipe_input_create(fd_take(&source), (u64)total);
            break;
        }
    }
    return NULL;
}

/*
 * Takes `*fd` if it succeeds. The kernel chooses the place, as it aligns a file for huge pages,
 * which saves most page faults.
 */
static struct error *map_file(struct input_file *file, int *fd, u64 size)
{
    u64 end = ALIGN_UP(size, (u64)sysconf(_SC_PAGESIZE));
    u8 *bytes = mmap(NULL, size + PADDING, PROT_READ, MAP_PRIVATE, *fd, 0);
    if (bytes == MAP_FAILED)
        return cannot_read(file->name, errno);
    if (!map_zeros(bytes + end, size + PADDING - end)) {
        struct error *error = cannot_read(file->name, errno);
        munmap(bytes, size + PADDING);
        return error;
    }
    file->bytes = bytes;
    file->size = size;
    file->fd = fd_take(fd);
    file->has_faulted = !read_tail(file, file->tail);
    file->next_mapped = mapped_files;
    mapped_files = file;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    return NULL;
}

static struct error *open_file(struct input_file *file, const char *path, bool force,
                               bool may_be_live)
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
    file->is_stream = is_standard || !S_ISREG(status.st_mode);
    if (!S_ISREG(status.st_mode))
        TRY(spool(file, may_be_live, &fd));
    else if (!force && !is_standard && status.st_uid && status.st_uid != geteuid())
        return error_remedy(error_new("%s belongs to another user", path),
                            "Add -f to read it anyway.");
    else
        file->mtime = timespec_to_ns(status.st_mtim);
    off_t size = lseek(fd, 0, SEEK_END);
    return size > 0 ? map_file(file, &fd, (u64)size) : NULL;
}

static char *path_of_part(const char *folder, size_t number)
{
    return xasprintf("%s/data.%zu", folder, number);
}

static size_t count_parts(const char *folder)
{
    for (size_t count = 0;; count++) {
        AUTO_FREE char *path = path_of_part(folder, count);
        if (access(path, F_OK) != 0)
            return count;
    }
}

bool input_file_is_perfs_folder(const char *path)
{
    AUTO_FREE char *first = xasprintf("%s/data", path);
    struct stat status;
    return stat(first, &status) == 0 && S_ISREG(status.st_mode);
}

static struct error *open_folder(struct input_file *file, const char *folder, bool force)
{
    AUTO_FREE char *first = xasprintf("%s/data", folder);
    struct error *error = open_file(file, first, force, false);
    size_t count = count_parts(folder);
    file->name = folder;
    file->is_folder = true;
    file->parts = xzalloc(count + 1, sizeof(*file->parts));
    for (; !error && file->part_count < count; file->part_count++) {
        struct input_file *part = &file->parts[file->part_count];
        AUTO_FREE char *path = path_of_part(folder, file->part_count);
        error = open_file(part, path, force, false);
        part->name = folder;
    }
    return error;
}

struct error *input_file_open(struct input_file *file, const char *path, bool force)
{
    return input_file_is_perfs_folder(path) ? open_folder(file, path, force)
                                            : open_file(file, path, force, false);
}

struct error *input_file_open_live(struct input_file *file, const char *path, bool force)
{
    return input_file_is_perfs_folder(path) ? open_folder(file, path, force)
                                            : open_file(file, path, force, true);
}

void input_file_release(const struct input_file *file, const u8 *from, const u8 *to)
{
    size_t start = (size_t)(from - file->bytes) / RELEASE_UNIT * RELEASE_UNIT;
    madvise((void *)(file->bytes + start), (size_t)(to - file->bytes) - start, MADV_DONTNEED);
}

static void unmap(struct input_file *file)
{
    if (!file->bytes)
        return;
    struct input_file **link = &mapped_files;
    while (*link != file)
        link = &(*link)->next_mapped;
    *link = file->next_mapped;
    munmap((void *)TAKE(file->bytes), file->size + PADDING);
    close(file->fd);
}

void input_file_close(struct input_file *file)
{
    while (file->part_count)
        unmap(&file->parts[--file->part_count]);
    free(TAKE(file->parts));
    pipe_input_destroy(TAKE(file->rest));
    unmap(file);
}

static bool has_changed(const struct input_file *file)
{
    u8 tail[INPUT_TAIL_SIZE] = {0};
    return file->bytes && (file->has_faulted || !read_tail(file, tail) ||
                           memcmp(tail, file->tail, sizeof(tail)) != 0);
}

bool input_file_changed(const struct input_file *file)
{
    for (size_t i = 0; i < file->part_count; i++)
        if (has_changed(&file->parts[i]))
            return true;
    return has_changed(file);
}

struct error *input_file_change_error(const char *name)
{
    return error_remedy(
        error_new("%s was truncated or overwritten while it was read, or its disk has failed",
                  name),
        "Anything shown is from before that. Read it again once nothing else writes to it.");
}
