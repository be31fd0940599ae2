#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"

#define MAX_LINKS 40

/* A path being resolved: the folders entered so far, and the text still to follow. */
struct path_walk {
    VEC(int) folders;
    char *rest;
    size_t at;
    unsigned links;
    bool refuses_last_link;
};

static void walk_leave(struct path_walk *walk, size_t depth)
{
    while (walk->folders.count > depth)
        close(walk->folders.items[--walk->folders.count]);
}

static bool walk_follow_link(struct path_walk *walk, int link)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof(target));
    if (length <= 0 || ++walk->links > MAX_LINKS ||
        (walk->refuses_last_link && !walk->rest[walk->at + strspn(walk->rest + walk->at, "/")])) {
        errno = ELOOP;
        return false;
    }
    if (target[0] == '/')
        walk_leave(walk, 1);
    char *rest = xasprintf("%.*s/%s", (int)length, target, walk->rest + walk->at);
    free(walk->rest);
    walk->rest = rest;
    walk->at = 0;
    return true;
}

static bool walk_step(struct path_walk *walk, const char *name)
{
    if (strcmp(name, "..") == 0) {
        walk_leave(walk, MAX(walk->folders.count - 1, 1));
        return true;
    }
    if (strcmp(name, ".") == 0)
        return true;
    struct stat status;
    AUTO_CLOSE int fd = openat(*vec_last(&walk->folders), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    if (S_ISLNK(status.st_mode))
        return walk_follow_link(walk, fd);
    vec_push(&walk->folders, fd_take(&fd));
    return true;
}

/* What openat2() does with RESOLVE_IN_ROOT, which kernels before 5.6 lack. */
static int resolve_in_root(int root, const char *path, int flags)
{
    struct path_walk walk = {.rest = xstrdup(path), .refuses_last_link = flags & O_NOFOLLOW};
    vec_push(&walk.folders, root);
    bool ok = true;
    while (ok && walk.rest[walk.at += strspn(walk.rest + walk.at, "/")]) {
        AUTO_FREE char *name = xstrndup(walk.rest + walk.at, strcspn(walk.rest + walk.at, "/"));
        walk.at += strlen(name);
        ok = walk_step(&walk, name);
    }
    int cause = ok ? EISDIR : errno;
    int fd = ok && walk.folders.count > 1 ? walk.folders.items[--walk.folders.count] : -1;
    walk_leave(&walk, 1);
    vec_deinit(&walk.folders);
    free(walk.rest);
    errno = cause;
    return fd;
}

static int open_regular(int root, const char *path, int flags)
{
    AUTO_CLOSE int handle = root == ROOT_OWN ? open(path, O_PATH | O_CLOEXEC | flags)
                                             : resolve_in_root(root, path, flags);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    /* Reopening the handle reaches the file that was checked, whatever its path names by now. */
    char own[32];
    snprintf(own, sizeof(own), "/proc/self/fd/%d", handle);
    int fd = open(own, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && root == ROOT_OWN) /* no /proc */
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
    return fd;
}

int file_open_confined(int root, const char *path)
{
    return open_regular(root, path, 0);
}

int file_open_direct(int root, const char *path)
{
    return open_regular(root, path, O_NOFOLLOW);
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (const u8 *at = bytes; size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, size));
        if (written < 0)
            return false;
        at += written;
        size -= (size_t)written;
    }
    return true;
}

size_t file_read_at(int fd, void *bytes, size_t size, u64 offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (u8 *)bytes + done, size - done, (off_t)(offset + done)));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}

bool file_read_rest(int fd, buffer *bytes)
{
    for (;;) {
        vec_reserve(bytes, 4 * KIB);
        ssize_t got = TEMP_FAILURE_RETRY(
            read(fd, bytes->items + bytes->count, bytes->capacity - bytes->count));
        if (got <= 0)
            return got == 0;
        bytes->count += (size_t)got;
    }
}

char *file_read_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER text = {0};
    if (fd < 0 || !file_read_rest(fd, &text))
        return NULL;
    if (text.count && *vec_last(&text) == '\n')
        text.count--;
    buffer_as_text(&text);
    return (char *)TAKE(text.items);
}

i64 file_read_number(const char *path, i64 fallback)
{
    AUTO_FREE char *text = file_read_text("%s", path);
    char *end = text;
    i64 number = text ? strtoll(text, &end, 10) : 0;
    return end != text ? number : fallback;
}

bool file_list(string_vec *names, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            vec_push(names, xstrdup(entry->d_name));
    closedir(folder);
    vec_sort(names, compare_strings);
    return true;
}

bool file_copy_rest(int from, int to)
{
    AUTO_FREE u8 *block = xalloc(MIB);
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(from, block, MIB)));)
        if (size < 0 || !file_write_all(to, block, (size_t)size))
            return false;
    return true;
}

int file_create_temporary(void)
{
    const char *folder = getenv("TMPDIR");
    int fd = open(folder && *folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : memfd_create("ferv", MFD_CLOEXEC);
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? xstrndup(path, (size_t)MAX(slash - path, 1)) : xstrdup(".");
}

char *path_find_program(const char *name)
{
    string_vec folders = {0};
    char *found = NULL;
    struct stat status;
    text_split(&folders, getenv("PATH") && !strchr(name, '/') ? getenv("PATH") : "", ":");
    for (size_t i = 0; i < folders.count && !found; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folders.items[i], name);
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            found = TAKE(path);
    }
    string_vec_deinit(&folders);
    return found ? found : xstrdup(name);
}

char *file_read_link(const char *link)
{
    char text[PATH_MAX];
    ssize_t size = readlink(link, text, sizeof(text));
    return size > 0 ? xstrndup(text, (size_t)size) : NULL;
}
