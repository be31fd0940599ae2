#include "formats/window_folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define PATTERN "ferv-[0-9]???????T??????.???Z.data"

void window_folder_list(const char *folder, string_vec *paths)
{
    string_vec names = {0};
    file_list(&names, "%s", folder);
    vec_each (name, &names)
        if (fnmatch(PATTERN, *name, 0) == 0)
            vec_push(paths, xasprintf("%s/%s", folder, *name));
    string_vec_deinit(&names);
}

struct error *window_folder_add(const char *folder, u64 date, char **path)
{
    AUTO_FREE char *old = xasprintf("%s/" OPEN_WINDOW, folder);
    struct tm parts;
    char text[32];
    strftime(text, sizeof(text), "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){(time_t)(date / SECOND)}, &parts));
    *path =
        xasprintf("%s/ferv-%s.%03uZ.data", folder, text, (unsigned)(date % SECOND / MILLISECOND));
    return rename(old, *path) == 0 ? NULL
                                   : error_new("cannot write %s: %s", *path, strerror(errno));
}

struct error *window_folder_open(const char *folder, int *fd)
{
    struct stat status;
    AUTO_FREE char *path = NULL;
    mkdir(folder, 0700);
    if ((*fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_remedy(error_new("cannot use %s: %s", folder, strerror(errno)),
                            "Choose another folder with --dir.");
    if (flock(*fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_remedy(error_new("another agent is writing to %s", folder),
                            "Give each its own folder.");
    return fstatat(*fd, OPEN_WINDOW, &status, 0) == 0
               ? window_folder_add(folder, timespec_to_ns(status.st_mtim), &path)
               : NULL;
}

void window_folder_trim(const char *folder, u64 size)
{
    string_vec paths = {0};
    struct stat status;
    u64 total = 0;
    window_folder_list(folder, &paths);
    for (size_t i = paths.count; i--;) {
        total += stat(paths.items[i], &status) == 0 ? (u64)status.st_size : 0;
        if (total > size && i + 1 < paths.count)
            unlink(paths.items[i]);
    }
    string_vec_deinit(&paths);
}
