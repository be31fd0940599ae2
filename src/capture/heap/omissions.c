#include "capture/heap/omissions.h"

#include "base/buffer.h"

#define MOST_NAMED 8
#define COMM_LENGTH 15

/* A warning is the first text, the list of programs, and the second. */
static const struct {
    const char *key, *what, *advice;
} obstacles[OBSTACLE_COUNT] = {
    [OBSTACLE_STATIC] = {"static", "malloc was not followed in what is statically linked",
                         "No library can be preloaded there, so only mapped-bytes tells of it."},
    [OBSTACLE_PRIVILEGED] = {"setuid",
                             "not followed, as the loader preloads nothing into what is setuid or "
                             "setgid, or has file capabilities",
                             "Run ferv as the user that it becomes, or use a plain copy."},
    [OBSTACLE_OTHER_MACHINE] = {"other_architecture",
                                "malloc was not followed in 32-bit or foreign code",
                                "Only mapped-bytes tells of it."},
    [OBSTACLE_UNREADABLE] = {"unreadable",
                             "not followed, as the program or its interpreter cannot be read",
                             "ferv preloads its library only where it has seen that it fits."},
    [OBSTACLE_NO_PATH] = {"no_path",
                          "not followed, as the way to ferv's library through /proc was closed by "
                          "another root folder or another user",
                          "Start ferv inside that root, or as that user."},
    [OBSTACLE_SANDBOX] =
        {"seccomp",
         "not followed under a seccomp filter, which forbids the calls that report "
         "to ferv",
         "What was live when the filter came counts as live at exit. Turn the "
         "sandbox off to see the rest."},
    [OBSTACLE_NO_CONNECTION] = {"no_connection",
                                "not followed, as a child could not connect to ferv",
                                "That takes a free descriptor, and ferv's network namespace."},
    [OBSTACLE_SILENT] = {"never_reported",
                         "not followed, as ferv's library was passed on but never reported",
                         "It reports as a program starts, and needs ferv's network namespace."},
    [OBSTACLE_NOT_GIVEN] =
        {"not_preloaded", "malloc was not followed in what was started without ferv's library",
         "Only libc's exec and spawn calls in a followed process pass it on. Run "
         "'ferv heap' on such a program itself."},
    [OBSTACLE_OUTLIVED] = {"outlived",
                           "not followed to the end, as the command ended first and left running",
                           "What was live then counts as live at exit. Keep a daemon in the "
                           "foreground, or add '; sleep 60' in a shell."},
    [OBSTACLE_KILLED] = {"killed_by_seccomp",
                         "the exit status is that of SIGSYS, with which a seccomp filter kills",
                         "If it runs without ferv, it has set a filter past libc, and that forbids "
                         "the calls that report to ferv. Turn the sandbox off."},
    [OBSTACLE_NAMESPACE] = {"dlmopen",
                            "not followed, as what dlmopen loads has a malloc of its own",
                            "Load it with dlopen to see its allocations."},
    [OBSTACLE_OWN_ALLOCATOR] = {"own_allocator",
                                "not followed, as it is built in or was loaded with dlopen",
                                "What it takes from the kernel is in mapped-bytes."},
    [OBSTACLE_READ_ONLY] = {"read_only",
                            "only the standard calls of malloc were followed where the system "
                            "forbids making the loader's tables writable",
                            "An allocator's own calls and operators may be missing."},
    [OBSTACLE_HEAP_DESTROYED] = {"heap_destroyed",
                                 "the blocks that mi_heap_destroy freed still count as live in",
                                 "The peak and what is live at exit may be too high."},
};

const char *obstacle_key(enum heap_obstacle obstacle)
{
    return obstacles[obstacle].key;
}

void omissions_add(struct omissions *omissions, enum heap_obstacle obstacle, const char *program,
                   i32 pid, const char *detail)
{
    if (obstacle == OBSTACLE_NONE || obstacle >= OBSTACLE_COUNT)
        return;
    struct omission wanted = {.key = {strpool_add(&omissions->names, program),
                                      strpool_add(&omissions->names, detail), obstacle}};
    struct omission *omission = table_get(&omissions->list, wanted.key);
    omission->count += !pid || pid != omission->pid;
    omission->pid = omission->pid ? omission->pid : pid;
}

bool omissions_have_program(const struct omissions *omissions, const char *comm)
{
    vec_each (omission, &omissions->list)
        if (strncmp(omission->key.program, comm, COMM_LENGTH) == 0)
            return true;
    return false;
}

static void put_name(buffer *text, const struct omission *omission)
{
    if (*omission->key.detail)
        buffer_printf(text, "%s in ", omission->key.detail);
    buffer_text(text, omission->key.program);
    if (omission->count > 1)
        buffer_printf(text, " (%u processes)", omission->count);
    else if (omission->pid)
        buffer_printf(text, " (pid %d)", omission->pid);
}

void omissions_describe(const struct omissions *omissions, string_vec *sentences)
{
    for (enum heap_obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++) {
        AUTO_BUFFER names = {0};
        size_t count = 0;
        vec_each (omission, &omissions->list) {
            if (omission->key.obstacle != obstacle || ++count > MOST_NAMED)
                continue;
            buffer_text(&names, count > 1 ? ", " : "");
            put_name(&names, omission);
        }
        if (count > MOST_NAMED)
            buffer_printf(&names, " and %zu more", count - MOST_NAMED);
        if (count)
            vec_push(sentences, xasprintf("%s: %s. %s", obstacles[obstacle].what,
                                          buffer_as_text(&names), obstacles[obstacle].advice));
    }
}

void omissions_deinit(struct omissions *omissions)
{
    table_deinit(&omissions->list);
    strpool_deinit(&omissions->names);
}
