#include "capture/wakers/links.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define ALLOWANCE (60 * MILLISECOND)
#define SHARE 100 /* beyond that, a hundredth of the time */
#define LONGEST_SEARCH (10 * MILLISECOND)
#define FRESH (200 * MILLISECOND) /* for so long, a search can show that an end is outside */
#define MOST_SOCKETS 65536

struct descriptor {
    char name[PATH_MAX]; /* as /proc has it */
    u64 identity;
};

void links_init(struct links *links, const struct machine *machine, struct clock clock)
{
    *links = (struct links){.machine = machine, .clock = clock, .start = clock_time(&clock)};
}

void links_deinit(struct links *links)
{
    vec_deinit(&links->files);
    table_deinit(&links->sockets);
}

bool links_have_time(const struct links *links)
{
    return links->spent < ALLOWANCE + (clock_time(&links->clock) - links->start) / SHARE;
}

void links_charge(struct links *links, u64 start)
{
    links->spent += clock_time(&links->clock) - start;
}

static u64 identity_of(const char *name)
{
    return hash_bytes(name, strlen(name)) | 1;
}

static bool read_descriptor(int folder, const char *path, struct descriptor *descriptor)
{
    ssize_t size = readlinkat(folder, path, descriptor->name, sizeof(descriptor->name) - 1);
    descriptor->name[MAX(size, 0)] = '\0';
    descriptor->identity = identity_of(descriptor->name);
    return size > 0;
}

static bool list_files(struct links *links, i32 pid, u64 deadline)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    struct descriptor descriptor;
    struct stat status;
    bool is_in_time = true;
    for (const struct dirent *entry; folder && is_in_time && (entry = readdir(folder));) {
        if (read_descriptor(dirfd(folder), entry->d_name, &descriptor) &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            vec_push(&links->files,
                     (struct open_file){descriptor.identity, pid,
                                        (i32)strtol(entry->d_name, NULL, 10), status.st_mode});
        is_in_time = clock_time(&links->clock) < deadline;
    }
    if (folder)
        closedir(folder);
    return is_in_time;
}

static bool search(struct links *links)
{
    u64 start = clock_time(&links->clock);
    size_t position = 0;
    if (!links_have_time(links))
        return false;
    links->files.count = 0;
    links->has_all_files = true;
    for (const struct process *process;
         links->has_all_files && (process = idmap_next(&links->machine->processes, &position));)
        links->has_all_files = list_files(links, process->pid, start + LONGEST_SEARCH);
    vec_sort(&links->files, compare_u64);
    links->last_search = start;
    links_charge(links, start);
    return true;
}

struct open_files {
    const struct open_file *items;
    size_t count;
};

static struct open_files files_of(const struct links *links, u64 identity)
{
    size_t first = vec_count_up_to(&links->files, identity, identity - 1);
    size_t count = vec_count_up_to(&links->files, identity, identity) - first;
    return (struct open_files){count ? links->files.items + first : NULL, count};
}

/* A parent often keeps both ends of a pipe, so its own counts only if no other has one. */
static struct ending ending_by_users(const struct links *links, u64 identity, u32 mode, i32 pid)
{
    struct open_files files = files_of(links, identity);
    i32 peer = 0;
    vec_each (file, &files) {
        if (!(file->mode & mode) || file->pid == peer || (peer && file->pid == pid))
            continue;
        if (peer && peer != pid)
            return (struct ending){ENDING_INSIDE, NO_THREAD};
        peer = file->pid;
    }
    return peer ? (struct ending){ENDING_PEER, peer} : UNKNOWN_ENDING;
}

/* `own` is the waiter's end. A search that has not seen it is too old. */
static struct ending find_other_end(struct links *links, i32 pid, u64 own, u64 other, u32 mode)
{
    struct ending ending = ending_by_users(links, other, mode, pid);
    bool is_fresh =
        clock_time(&links->clock) - links->last_search < FRESH && files_of(links, own).count;
    if (!is_fresh && (!ending.kind || ending.who == pid) && search(links)) {
        ending = ending_by_users(links, other, mode, pid);
        is_fresh = files_of(links, own).count;
    }
    return !ending.kind && is_fresh && links->has_all_files
               ? (struct ending){ENDING_OUTSIDE, NO_THREAD}
               : ending;
}

static const struct socket_ends *find_socket(struct links *links, i32 tid, u64 inode)
{
    const struct socket_ends *known = table_find(&links->sockets, inode);
    u64 start = clock_time(&links->clock);
    struct socket_ends ends;
    if (known || !links_have_time(links))
        return known;
    if (links->sockets.count > MOST_SOCKETS)
        table_deinit(&links->sockets);
    if (sockets_ask_unix(inode, &ends))
        *table_get(&links->sockets, inode) = ends;
    else
        sockets_read_tcp(&links->sockets, tid);
    links_charge(links, start);
    return table_get(&links->sockets, inode);
}

static void follow_socket(struct links *links, i32 pid, i32 tid, u64 inode, struct link *link)
{
    const struct socket_ends *ends = find_socket(links, tid, inode);
    char name[32];
    link->medium = ends && ends->medium ? ends->medium : MEDIUM_SOCKET;
    if (ends && ends->is_remote)
        link->ending.kind = ENDING_OUTSIDE;
    if (!ends || !ends->peer) /* it may be one that a thread of the target has yet to accept */
        return;
    snprintf(name, sizeof(name), "socket:[%llu]", (unsigned long long)ends->peer);
    link->ending = find_other_end(links, pid, link->identity, identity_of(name), S_IRUSR);
}

static enum medium medium_of_path(const char *link)
{
    struct statx status;
    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return MEDIUM_UNKNOWN;
    return S_ISFIFO(status.stx_mode)  ? MEDIUM_PIPE
           : S_ISCHR(status.stx_mode) ? MEDIUM_DEVICE
                                      : MEDIUM_DISK;
}

struct link links_of_descriptor(struct links *links, i32 pid, i32 tid, i32 fd, bool reads)
{
    char path[48];
    struct descriptor descriptor;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, fd);
    if (!read_descriptor(AT_FDCWD, path, &descriptor))
        return (struct link){.ending = UNKNOWN_ENDING};
    const char *name = descriptor.name;
    struct link link = {MEDIUM_EVENT, UNKNOWN_ENDING, descriptor.identity};
    if (text_starts(name, "socket:["))
        follow_socket(links, pid, tid, strtoull(name + strlen("socket:["), NULL, 10), &link);
    else if (text_equal(name, "anon_inode:[timerfd]"))
        link = (struct link){MEDIUM_TIMER, {ENDING_OUTSIDE, NO_THREAD}, link.identity};
    else if (!text_starts(name, "anon_inode:"))
        link.medium = medium_of_path(path);
    if (link.medium == MEDIUM_PIPE)
        link.ending =
            find_other_end(links, pid, link.identity, link.identity, reads ? S_IWUSR : S_IRUSR);
    if (link.medium == MEDIUM_DISK)
        link.ending.kind = ENDING_OUTSIDE;
    return link;
}

/* An event loop has descriptors to be woken by, beside those that it is there for. */
struct link links_of_descriptors(struct links *links, i32 pid, i32 tid, const i32_vec *fds)
{
    struct link all = {.ending = UNKNOWN_ENDING};
    vec_each (fd, fds) {
        struct link one = links_of_descriptor(links, pid, tid, *fd, true);
        bool are_inside = ending_is_inside(all.ending) && ending_is_inside(one.ending);
        all.medium = MAX(all.medium, one.medium);
        all.identity = hash_mix(all.identity, one.identity);
        if (fd == fds->items)
            all.ending = one.ending;
        else if (all.ending.kind != one.ending.kind || all.ending.who != one.ending.who)
            all.ending = (struct ending){are_inside ? ENDING_INSIDE : ENDING_UNKNOWN, NO_THREAD};
    }
    return all;
}

static i32 find_locker(const struct links *links, u64 identity, i32 pid)
{
    struct open_files files = files_of(links, identity);
    vec_each (file, &files) {
        AUTO_FREE char *text =
            file->pid == pid ? NULL : file_read_text("/proc/%d/fdinfo/%d", file->pid, file->fd);
        if (text && strstr(text, "\nlock:"))
            return file->pid;
    }
    return 0;
}

/* /proc/locks would say too, but reading it holds up every file lock on the machine. */
i32 links_find_locker(struct links *links, i32 pid, i32 tid, i32 fd)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", tid, fd);
    struct descriptor descriptor;
    u64 start = clock_time(&links->clock);
    if (!links_have_time(links) || !read_descriptor(AT_FDCWD, path, &descriptor))
        return 0;
    i32 locker = find_locker(links, descriptor.identity, pid);
    links_charge(links, start);
    return locker || !search(links) ? locker : find_locker(links, descriptor.identity, pid);
}
