#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>

#include "capture/heap/heap_program.h"
#include "start.h"
#include "words.h"

#define PRELOAD "LD_PRELOAD="
#define SETTING HEAP_VARIABLE "="
#define ASAN HEAP_ASAN_VARIABLE "="
#define DEFAULT_PATH "/bin:/usr/bin"
/* For the names, paths and numbers that are added to an environment or a command. */
#define OWN_TEXT_SIZE (256 + LINK_SETTING_SIZE)

static struct heap_program search(const char *name)
{
    const char *folders = words_variable(environ, "PATH=");
    struct heap_program program = {0};
    char path[PATH_MAX];
    for (folders = folders ? folders : DEFAULT_PATH; !program.exists; folders++) {
        size_t length = words_span(folders, ':');
        if (length + strlen(name) + 2 <= sizeof(path)) {
            memcpy(path, folders, length);
            words_put(words_put(path + length, length ? "/" : ""), name);
            program = heap_program_judge(AT_FDCWD, path);
        }
        if (!*(folders += length))
            break;
    }
    return program;
}

static struct heap_program judge(const struct launch_request *request)
{
    const char *path = request->path;
    if (!link_may_connect())
        return (struct heap_program){.exists = true, .obstacle = OBSTACLE_SANDBOX};
    return request->searches && !path[words_span(path, '/')]
               ? search(path)
               : heap_program_judge(request->folder, path);
}

/* The program is another ferv's to measure. */
static bool is_spoken_for(char *const *environment)
{
    const char *setting = words_variable(environment, SETTING);
    return setting && !link_is_own(setting);
}

static bool mentions_asan(const char *preloaded)
{
    for (; preloaded && *preloaded; preloaded++)
        if (words_after(preloaded, "asan"))
            return true;
    return false;
}

static void tell(const struct launch *launch, const struct launch_request *request,
                 enum heap_obstacle obstacle, int *library)
{
    reporter_tell(&(struct heap_message){.news = HEAP_LAUNCHES,
                                         .waits = true,
                                         .obstacle = obstacle,
                                         .ticket = launch->ticket,
                                         .size = request->is_another_process},
                  request->path, MIN(strlen(request->path), PATH_MAX), library);
}

/*
 * A descriptor of its own lasts whatever becomes of ferv, and whoever the program runs as. ferv's
 * is only for a program that could lose that one; ferv waits a moment for each that it was told of.
 */
static void find_path(struct launch *launch, const struct launch_request *request, int library)
{
    if (request->may_close_all) {
        next.syscall(SYS_close, library);
        link_put_library(launch->path);
    } else {
        launch->library = link_move_up(library);
        next.syscall(SYS_fcntl, launch->library, F_SETFD, 0);
        words_put_number(words_put(launch->path, "/proc/self/fd/"), (u64)launch->library);
    }
    if (next.syscall(SYS_faccessat, AT_FDCWD, launch->path, R_OK) == 0)
        return;
    if (launch->library >= 0)
        next.syscall(SYS_close, launch->library);
    launch->library = -1;
    *launch->path = 0;
    tell(launch, request, OBSTACLE_NO_PATH, NULL);
}

struct launch launch_begin(const struct launch_request *request)
{
    struct launch launch = {.library = -1};
    if (!is_reporting() || !request->path || is_spoken_for(request->environment))
        return launch;
    int cause = errno, library = -1;
    struct heap_program program = judge(request);
    if (program.exists) {
        launch.ticket = next_time(CLOCK_MONOTONIC) ^ (u64)next.syscall(SYS_gettid) << 42;
        launch.needs_asan =
            program.needs_asan || mentions_asan(words_variable(request->environment, PRELOAD));
        tell(&launch, request, program.obstacle, program.obstacle ? NULL : &library);
    }
    if (library >= 0)
        find_path(&launch, request, library);
    errno = cause;
    return launch;
}

void launch_end(const struct launch *launch, bool has_failed)
{
    int cause = errno;
    if (launch->library >= 0)
        next.syscall(SYS_close, launch->library);
    if (launch->ticket && has_failed)
        reporter_tell(&(struct heap_message){.news = HEAP_LAUNCH_FAILED, .ticket = launch->ticket},
                      NULL, 0, NULL);
    errno = cause;
}

static size_t count_of(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

static const char *value_or_empty(char *const *environment, const char *name)
{
    const char *value = words_variable(environment, name);
    return value ? value : "";
}

#define ADDED_ENTRIES 4 /* with the NULL */

size_t launch_environment_size(char *const *environment)
{
    size_t text = OWN_TEXT_SIZE + strlen(value_or_empty(environment, PRELOAD)) +
                  strlen(value_or_empty(environment, ASAN));
    return count_of(environment) + ADDED_ENTRIES + text / sizeof(char *) + 1;
}

/* Returns where the next text can start. */
static char *put_joined(char *at, const char *name, const char *first, const char *second)
{
    at = words_put(words_put(at, name), first);
    return words_put(words_put(at, *first && *second ? ":" : ""), second) + 1;
}

char *const *launch_environment(const struct launch *launch, char *const *environment, char **room)
{
    if (!*launch->path)
        return environment;
    size_t count = count_of(environment);
    char **entry = room, *text = (char *)(room + count + ADDED_ENTRIES);
    for (size_t i = 0; i < count; i++)
        if (!words_after(environment[i], PRELOAD) && !words_after(environment[i], SETTING) &&
            !(launch->needs_asan && words_after(environment[i], ASAN)))
            *entry++ = environment[i];
    const char *others = value_or_empty(environment, PRELOAD);
    const char *after_own = words_after(others, objects_own()->l_name); /* before the constructor */
    text = put_joined(*entry++ = text, PRELOAD, launch->path,
                      after_own ? after_own + (*after_own == ':') : others);
    if (launch->needs_asan)
        text =
            put_joined(*entry++ = text, ASAN, value_or_empty(environment, ASAN), HEAP_ASAN_OPTION);
    link_put_setting(words_put(*entry++ = text, SETTING), launch->ticket);
    *entry = NULL;
    return room;
}

size_t launch_command_size(const char *command)
{
    size_t size = OWN_TEXT_SIZE;
    for (; *command; command++)
        size += *command == '\'' ? 4 : 1;
    return size;
}

/*
 * libc gives the shell the process's own environment, which other threads may be using. So that
 * shell only starts another.
 */
const char *launch_command(const struct launch *launch, const char *command, char *room)
{
    if (!*launch->path)
        return command;
    char *at = words_put(words_put(room, "export " PRELOAD), launch->path);
    at =
        link_put_setting(words_put(at, "\"${LD_PRELOAD:+:$LD_PRELOAD}\" " SETTING), launch->ticket);
    for (at = words_put(at, "; exec /bin/sh -c '"); *command; command++)
        at = words_put(at, *command == '\'' ? "'\\''" : (char[]){*command, 0});
    words_put(at, "' sh");
    return room;
}
