#include "analysis/waits/descriptors.h"

#include <limits.h>

#include "base/file.h"
#include "base/text.h"

#define MOST_DESCRIPTORS (1 << 20)
#define STANDARD_STREAMS 3

typedef VEC(const char *) fd_names;

static const char *read_link(struct descriptors *all, i32 tid, i32 fd)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", tid, fd);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof(target));
    return length > 0 ? strpool_add_n(&all->names, target, (size_t)length) : NULL;
}

static void table_destroy(fd_names *table)
{
    if (table)
        vec_deinit(table);
    free(table);
}

static fd_names *table_copy(const fd_names *table)
{
    fd_names *copy = xzalloc(1, sizeof(*copy));
    for (size_t i = 0; table && i < table->count; i++)
        vec_push(copy, table->items[i]);
    return copy;
}

/* A new task takes up its parent's table if it turns out to be a process. The command has pid 0's.
 */
static fd_names *table_of(struct descriptors *all, const struct syscall_event *event)
{
    fd_names *inherited = idmap_get(&all->unborn, event->task),
             *table = idmap_get(&all->processes, (u32)event->pid);
    idmap_remove(&all->unborn, event->task);
    if (inherited && event->pid == event->tid) {
        table_destroy(table);
        table = TAKE(inherited);
    } else if (!table) {
        table = table_copy(idmap_get(&all->processes, 0));
    }
    table_destroy(inherited);
    idmap_set(&all->processes, (u32)event->pid, table);
    return table;
}

static void set_name(fd_names *table, u64 fd, const char *name)
{
    if (name && fd < MOST_DESCRIPTORS)
        vec_extend_to(table, fd + 1);
    if (fd < table->count)
        table->items[fd] = name;
}

void descriptors_add_process(struct descriptors *all, i32 pid, i32 as_pid)
{
    fd_names *table = table_of(all, &(struct syscall_event){.pid = as_pid});
    string_vec numbers = {0};
    u64 fd;
    file_list(&numbers, "/proc/%d/fd", pid);
    vec_each (number, &numbers)
        if (text_to_u64(*number, &fd))
            set_name(table, fd, read_link(all, pid, (i32)fd));
    string_vec_deinit(&numbers);
}

static bool is_among(const struct syscall *call, const char *names)
{
    size_t length = call ? strlen(call->name) : 0;
    for (const char *at = names; length && (at = strstr(at, call->name)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

#define OPENERS " open openat openat2 creat memfd_create "
#define SOCKET_MAKERS " socket accept accept4 "
#define COPIERS " dup dup2 dup3 "
#define CLOSERS " close close_range execve execveat "

bool descriptors_depend_on(const struct syscall *call)
{
    return is_among(call, OPENERS SOCKET_MAKERS COPIERS CLOSERS " fcntl ");
}

void descriptors_follow(struct descriptors *all, const struct syscall *call,
                        const struct syscall_event *entry, i64 result)
{
    u32 first = (u32)entry->arguments[0];
    if (entry->step == SYSCALL_FORKED) {
        fd_names *copy = table_copy(table_of(all, &(struct syscall_event){.pid = entry->pid}));
        table_destroy(idmap_get(&all->unborn, entry->task));
        idmap_set(&all->unborn, entry->task, copy);
    }
    if (entry->is_stopped || result < 0 || !descriptors_depend_on(call))
        return;
    fd_names *table = table_of(all, entry);
    bool copies = is_among(call, COPIERS) ||
                  (is_among(call, " fcntl ") && ((u32)entry->arguments[1] == F_DUPFD ||
                                                 (u32)entry->arguments[1] == F_DUPFD_CLOEXEC));
    if (is_among(call, OPENERS))
        set_name(table, (u64)result,
                 entry->paths[0] ? strpool_add(&all->names, entry->paths[0]) : NULL);
    else if (is_among(call, SOCKET_MAKERS))
        set_name(table, (u64)result, "socket");
    else if (copies)
        set_name(table, (u64)result, first < table->count ? table->items[first] : NULL);
    else if (is_among(call, " close "))
        set_name(table, first, NULL);
    else if (is_among(call, CLOSERS)) /* some have gone, and it is not known which */
        table->count =
            MIN(table->count, is_among(call, " close_range ") ? first : STANDARD_STREAMS);
}

const char *descriptors_name(struct descriptors *all, const struct syscall_event *event, i32 fd)
{
    if (event->is_stopped)
        return fd < 0 ? NULL : read_link(all, event->tid, fd);
    const fd_names *table = table_of(all, event);
    return (u32)fd < table->count ? table->items[fd] : NULL;
}

void descriptors_deinit(struct descriptors *all)
{
    struct idmap *const maps[] = {&all->processes, &all->unborn};
    array_each (map, maps) {
        size_t position = 0;
        for (fd_names *table; (table = idmap_next(*map, &position));)
            table_destroy(table);
        idmap_deinit(*map);
    }
    strpool_deinit(&all->names);
}
