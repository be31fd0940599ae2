#include "capture/perf/uprobes.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/entry_points.h"
#include "capture/permits.h"
#include "event/tracefs.h"

#define REMOVAL_TRIES 500
#define REMOVAL_PAUSE_US 10000

/* A path, a program on PATH, or a library of this machine's such as libc.so.6. */
static char *find_binary(const char *name)
{
    static const char *const folders[] = {".", "/usr/lib64", "/usr/lib/x86_64-linux-gnu",
                                          "/usr/lib/aarch64-linux-gnu", "/usr/lib"};
    AUTO_FREE char *program = path_find_program(name);
    char *found = realpath(program, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(folders) && !found && !strchr(name, '/'); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folders[i], name);
        found = realpath(path, NULL);
    }
    return found ? found : xstrdup(name);
}

static _Noreturn void guard(int link, int control, const char *removal)
{
    char unused;
    setsid();
    dup2(fcntl(control, F_DUPFD, STDERR_FILENO), STDOUT_FILENO);
    dup2(link, STDIN_FILENO);
    closefrom(STDERR_FILENO);
    while (read(STDIN_FILENO, &unused, 1) < 0 && errno == EINTR)
        continue;
    /* A killed ferv's events take a moment to close. */
    for (int i = 0;
         i < REMOVAL_TRIES && write(STDOUT_FILENO, removal, strlen(removal)) < 0 && errno == EBUSY;
         i++)
        usleep(REMOVAL_PAUSE_US);
    _exit(0);
}

static bool start_guard(struct event *event, int control, const char *name)
{
    AUTO_FREE char *removal = xasprintf("-:%s\n", name);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t parent = fork();
    if (parent == 0 && fork() == 0)
        guard(ends[1], control, removal);
    if (parent == 0)
        _exit(0);
    close(ends[1]);
    event->guard = ends[0];
    return parent > 0 && waitpid(parent, NULL, 0) == parent;
}

static struct error *write_probes(struct event *event, const char *path, const u64_vec *offsets,
                                  size_t number)
{
    AUTO_CLOSE int tracefs = tracefs_open();
    if (tracefs < 0)
        return error_remedy(error_new("cannot set %s: %s", event->name, tracefs_obstacle(errno)),
                            "Probes need root: use sudo.");
    AUTO_CLOSE int control = openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (control < 0)
        return error_remedy(error_new("cannot set %s: %s", event->name, strerror(errno)),
                            "Probes need root, and a kernel with CONFIG_UPROBE_EVENTS.");
    /* Through a descriptor, as a definition cannot hold a path with spaces. */
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *name =
        xasprintf("ferv/probe_%d_%" PRIx64 "_%zu", getpid(), clock_now(), number);
    bool is_set = start_guard(event, control, name);
    for (size_t i = 0; i < offsets->count && is_set; i++) {
        AUTO_FREE char *line =
            xasprintf("p:%s /proc/self/fd/%d:0x%" PRIx64 "\n", name, file, offsets->items[i]);
        is_set = file_write_all(control, line, strlen(line));
    }
    u64 id;
    *strchr(name, '/') = ':';
    if (!is_set || !tracefs_find_id(tracefs, name, &id))
        return error_new("the kernel refuses %s: %s", event->name, strerror(errno));
    event->attr.config = id;
    event->tracepoint = TAKE(name);
    return NULL;
}

static bool has_probes(const struct evlist *events)
{
    vec_each (event, &events->events)
        if (event_name_is_probe(event->name))
            return true;
    return false;
}

struct error *uprobes_define(struct evlist *events, const struct diag *diag)
{
    vec_each (event, &events->events) {
        if (!event_name_is_probe(event->name) || event->tracepoint)
            continue;
        AUTO_FREE char *binary =
            xstrndup(event->name + strlen(PROBE_PREFIX), event->stem - strlen(PROBE_PREFIX));
        char *function = strchr(binary, ':');
        *function++ = '\0';
        AUTO_FREE char *path = find_binary(binary);
        u64_vec offsets = {0};
        struct error *error =
            entry_points_find(path, function, &(struct debug_search){.diag = diag}, &offsets);
        if (!error && offsets.count > 1)
            diag_note(diag, "%zu functions are called %s, and are counted together", offsets.count,
                      function);
        error = error ? error
                      : write_probes(event, path, &offsets, (size_t)(event - events->events.items));
        vec_deinit(&offsets);
        TRY(error);
    }
    if (has_probes(events) && !kernel_inherits_reads())
        diag_note(diag,
                  "before Linux 6.12, a probe can miss calls that follow the end of a thread");
    return NULL;
}

u64 uprobes_sample_type(const struct evlist *events)
{
    return has_probes(events) && kernel_inherits_reads() ? PERF_SAMPLE_READ | PERF_SAMPLE_TID : 0;
}
