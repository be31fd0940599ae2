/* The calls that start a program. libc's own call each other directly, so each needs a wrapper. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "launch.h"
#include "next.h"
#include "words.h"

#define SHELL "/bin/sh"
/* A longer one would take too much of the stack, and is left as it is. */
#define LONGEST_COMMAND 16384

/* Makes `call` with the `environment` that the program is to have, and gives its `result`. */
#define LAUNCHED(call, has_failed, ...)                                                            \
    ({                                                                                             \
        struct launch launch =                                                                     \
            launch_begin(&(struct launch_request){.environment = environment, __VA_ARGS__});       \
        char *room[*launch.path ? launch_environment_size(environment) : 1];                       \
        environment = launch_environment(&launch, environment, room);                              \
        int result = (call);                                                                       \
        launch_end(&launch, has_failed);                                                           \
        result;                                                                                    \
    })

EXPORTED int execve(const char *path, char *const *words, char *const *environment)
{
    return LAUNCHED(next.execve(path, words, environment), true, .folder = AT_FDCWD, .path = path);
}

EXPORTED int execvpe(const char *name, char *const *words, char *const *environment)
{
    return LAUNCHED(next.execvpe(name, words, environment), true, .folder = AT_FDCWD, .path = name,
                    .searches = true);
}

EXPORTED int fexecve(int fd, char *const *words, char *const *environment)
{
    char path[48];
    words_put_number(words_put(path, "/proc/self/fd/"), (u64)fd);
    return LAUNCHED(next.fexecve(fd, words, environment), true, .folder = AT_FDCWD, .path = path);
}

/* Older C libraries lack it. */
EXPORTED int wrap_execveat(int folder, const char *path, char *const *words,
                           char *const *environment, int flags) __asm__("execveat");

int wrap_execveat(int folder, const char *path, char *const *words, char *const *environment,
                  int flags)
{
    if (!*path && (flags & AT_EMPTY_PATH))
        return fexecve(folder, words, environment);
    return LAUNCHED((int)next.syscall(SYS_execveat, folder, path, words, environment, flags), true,
                    .folder = folder, .path = path);
}

EXPORTED int execv(const char *path, char *const *words)
{
    return execve(path, words, environ);
}

EXPORTED int execvp(const char *name, char *const *words)
{
    return execvpe(name, words, environ);
}

static int exec_list(__typeof__(&execve) exec, const char *path, const char *first, va_list list,
                     bool has_environment)
{
    size_t count = 1;
    va_list copy;
    va_copy(copy, list);
    for (const char *word = first; word; word = va_arg(copy, const char *))
        count++;
    va_end(copy);
    char *words[count];
    for (size_t i = 0; i < count; i++)
        words[i] = i ? va_arg(list, char *) : (char *)first;
    return exec(path, words, has_environment ? va_arg(list, char *const *) : environ);
}

#define EXEC_WITH_LIST(name, exec, has_environment)                                                \
    EXPORTED int name(const char *path, const char *first, ...)                                    \
    {                                                                                              \
        va_list list;                                                                              \
        va_start(list, first);                                                                     \
        int result = exec_list(exec, path, first, list, has_environment);                          \
        va_end(list);                                                                              \
        return result;                                                                             \
    }

EXEC_WITH_LIST(execl, execve, false)
EXEC_WITH_LIST(execle, execve, true)
EXEC_WITH_LIST(execlp, execvpe, false)

#define SPAWN(name, in_path)                                                                       \
    EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const *words,                     \
                      char *const *environment)                                                    \
    {                                                                                              \
        return LAUNCHED(next.name(pid, path, actions, attributes, words, environment), result,     \
                        .folder = AT_FDCWD, .path = path, .searches = in_path,                     \
                        .may_close_all = actions, .is_another_process = true);                     \
    }

SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)

static struct launch begin_shell(const char *command)
{
    bool fits = command && launch_command_size(command) <= LONGEST_COMMAND;
    return launch_begin(&(struct launch_request){.folder = AT_FDCWD,
                                                 .path = fits ? SHELL : NULL,
                                                 .environment = environ,
                                                 .is_another_process = true});
}

EXPORTED int system(const char *command)
{
    struct launch launch = begin_shell(command);
    char room[*launch.path ? launch_command_size(command) : 1];
    int status = next.system(launch_command(&launch, command, room));
    launch_end(&launch, status == -1);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    struct launch launch = begin_shell(command);
    char room[*launch.path ? launch_command_size(command) : 1];
    FILE *stream = next.popen(launch_command(&launch, command, room), mode);
    launch_end(&launch, !stream);
    return stream;
}
