#include "capture/probes/uprobe_store.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/probes/control.h"
#include "event/tracefs.h"

#define REMOVAL_TRIES 500
#define REMOVAL_PAUSE_US 10000
#define ALL_REMOVALS (256 * KIB)

/* A killed ferv's events take a moment to close. */
static void remove_probe(const char *line, size_t length)
{
    for (int i = 0; i < REMOVAL_TRIES && write(STDOUT_FILENO, line, length) < 0 && errno == EBUSY;
         i++)
        usleep(REMOVAL_PAUSE_US);
}

static _Noreturn void guard(int link, int control)
{
    char removals[ALL_REMOVALS];
    size_t size = 0;
    setsid();
    dup2(fcntl(control, F_DUPFD, STDERR_FILENO), STDOUT_FILENO);
    dup2(link, STDIN_FILENO);
    closefrom(STDERR_FILENO);
    for (ssize_t more; (more = TEMP_FAILURE_RETRY(
                            read(STDIN_FILENO, removals + size, sizeof(removals) - size))) > 0;)
        size += (size_t)more;
    for (const char *line = removals, *end;
         (end = memchr(line, '\n', size - (size_t)(line - removals))); line = end + 1)
        remove_probe(line, (size_t)(end + 1 - line));
    _exit(0);
}

static bool start_guard(struct uprobe_store *store)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t parent = fork();
    if (parent == 0 && fork() == 0)
        guard(ends[1], store->control);
    if (parent == 0)
        _exit(0);
    close(ends[1]);
    store->guard = ends[0];
    return parent > 0 && (waitpid(parent, NULL, 0) == parent || errno == ECHILD);
}

static struct error *open_store(struct uprobe_store *store, bool is_kernel, const char *what)
{
    *store = (struct uprobe_store){.control = -1, .guard = -1, .tracefs = -1};
    TRY(probe_control_open(is_kernel, what, &store->tracefs, &store->control));
    store->joins = tracefs_documents(store->tracefs, TRACEFS_JOINS);
    return start_guard(store) ? NULL : error_new("cannot start a process: %s", strerror(errno));
}

struct error *uprobe_store_open(struct uprobe_store *store, const char *what)
{
    return open_store(store, false, what);
}

struct error *uprobe_store_open_for_kernel(struct uprobe_store *store, const char *what)
{
    return open_store(store, true, what);
}

void uprobe_store_close(struct uprobe_store *store)
{
    if (store->guard >= 0) {
        shutdown(store->guard, SHUT_WR);
        TEMP_FAILURE_RETRY(recv(store->guard, &(char){0}, 1, 0));
    }
    fd_close(&store->guard);
    fd_close(&store->control);
    fd_close(&store->tracefs);
}

char *uprobe_store_define_at(const struct uprobe_store *store, bool at_return,
                             const string_vec *places, u64 *id)
{
    AUTO_FREE char *name = xasprintf("ferv/probe_%d_%" PRIx64, getpid(), clock_now());
    AUTO_FREE char *removal = xasprintf("-:%s\n", name);
    bool is_set = send(store->guard, removal, strlen(removal), MSG_NOSIGNAL) > 0;
    for (size_t i = 0; i < places->count && is_set; i++) {
        AUTO_FREE char *line =
            xasprintf("%c:%s %s\n", at_return ? 'r' : 'p', name, places->items[i]);
        is_set = file_write_all(store->control, line, strlen(line));
    }
    *strchr(name, '/') = ':';
    return is_set && tracefs_find_id(store->tracefs, name, id) ? TAKE(name) : NULL;
}

char *uprobe_store_define(const struct uprobe_store *store, const struct uprobe_spot *spots,
                          size_t count, u64 *id)
{
    string_vec places = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&places, xasprintf("/proc/self/fd/%d:0x%" PRIx64, spots[i].file, spots[i].offset));
    char *name = uprobe_store_define_at(store, false, &places, id);
    string_vec_deinit(&places);
    return name;
}
