#include "capture/process/lock_objects.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/process/proc.h"
#include "capture/process/process_memory.h"

/* Lock files come and go, and their users know them by name. */
static char *without_deletion(char *path)
{
    if (path && text_ends(path, PROC_DELETED))
        path[strlen(path) - strlen(PROC_DELETED)] = '\0';
    return path;
}

char *lock_file_of_descriptor(i32 tid, i32 fd)
{
    AUTO_FREE char *link =
        fd == AT_FDCWD ? xasprintf("/proc/%d/cwd", tid) : xasprintf("/proc/%d/fd/%d", tid, fd);
    return without_deletion(file_read_link(link));
}

bool lock_is_lease(i32 tid)
{
    AUTO_FREE char *function = file_read_text("/proc/%d/wchan", tid);
    return function && strstr(function, "break_lease");
}

char *lock_file_of_path(i32 tid, i32 folder, u64 string)
{
    char path[PATH_MAX];
    if (!memchr(path, '\0', process_memory_read(tid, string, path, sizeof(path))))
        return NULL;
    if (*path == '/')
        return xstrdup(path);
    AUTO_FREE char *start = lock_file_of_descriptor(tid, folder);
    return start ? xasprintf("%s/%s", text_equal(start, "/") ? "" : start, path) : NULL;
}

bool shared_mapping_find(i32 tid, u64 address, struct shared_mapping *mapping)
{
    struct proc_maps maps;
    struct record_mmap map = {0};
    bool is_found = false;
    if (!proc_maps_open(&maps, tid))
        return false;
    while (!is_found && proc_maps_next(&maps, &map))
        is_found = address - map.start < map.size;
    free(maps.text);
    *mapping = (struct shared_mapping){map.start, map.start + map.size, map.offset, map.inode};
    return is_found && map.flags == MAP_SHARED;
}

char *shared_mapping_read_name(i32 tid, const struct shared_mapping *mapping)
{
    AUTO_FREE char *link =
        xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    return file_read_link(link);
}

/* sem_open() maps a new semaphore under a temporary name, and then links it to the real one. */
static char *find_semaphore(i32 tid, u64 inode)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d/root/dev/shm", tid);
    string_vec names = {0};
    char *found = NULL;
    struct stat status;
    file_list(&names, "%s", folder);
    vec_each (name, &names) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
        if (!found && lstat(path, &status) == 0 && status.st_ino == inode)
            found = xasprintf("/dev/shm/%s", *name);
    }
    string_vec_deinit(&names);
    return found;
}

char *shared_mapping_path(i32 tid, const struct shared_mapping *mapping, const char *name)
{
    static const char *const anonymous[] = {"/dev/zero", "/SYSV", "/anon_hugepage", "/memfd:"};
    array_each (prefix, anonymous)
        if (text_starts(name, *prefix))
            return NULL;
    char *linked = text_starts(name, "/dev/shm/") && text_ends(name, PROC_DELETED)
                       ? find_semaphore(tid, mapping->inode)
                       : NULL;
    return linked ? linked : without_deletion(xstrdup(name));
}
