#include "start.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "allocators.h"
#include "link.h"
#include "words.h"

/* glibc has only the first as a shared symbol, and musl only the second. */
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *)
    __attribute__((weak));
#pragma weak pthread_atfork

void start(void)
{
    if (reporter.stage == UNREADY) {
        next_find();
        allocators_find();
        reporter.stage = EARLY;
    }
    if (!environ) /* libc has yet to start */
        return;
    int cause = errno;
    reporter.stage = STARTING;
    bool is_wanted = link_configure(words_variable(environ, HEAP_VARIABLE "="));
    if (is_wanted)
        allocators_follow();
    reporter.stage = is_wanted ? REPORTING : ALONE;
    reporter_start();
    errno = cause;
}

/* Returns what was to be preloaded besides, or NULL if the variable does not name this library. */
static const char *take_out_path(char *value)
{
    const char *others = words_after(value, objects_own()->l_name);
    if (!others || (*others && *others != ':'))
        return NULL;
    char *end = value + strlen(value), *new_end = words_put(value, others + (*others == ':'));
    memset(new_end, 0, (size_t)(end - new_end));
    return value;
}

/*
 * The library's path lasts no longer than ferv, and not for every user; a loader that cannot open
 * it complains. So no program inherits it: launch.c gives it to each that can take it.
 */
static void leave_environment(void)
{
    char *value = (char *)words_variable(environ, "LD_PRELOAD=");
    const char *others = value ? take_out_path(value) : NULL;
    if (!others || *others)
        return;
    char **kept = environ, **entry = environ;
    for (; *entry; entry++)
        if (words_after(*entry, "LD_PRELOAD=") != value && !words_after(*entry, HEAP_VARIABLE "="))
            *kept++ = *entry;
    *kept = NULL;
    /* Go and others look for the auxiliary vector just after the environment's end. */
    if (entry == kept + 2)
        kept[1] = (char *)AT_IGNORE;
}

static void close_own_file(void)
{
    const char *number = words_after(objects_own()->l_name, "/proc/self/fd/");
    if (number)
        next.syscall(SYS_close, words_take_number(&number));
}

static __attribute__((constructor)) void construct(void)
{
    int cause = errno;
    is_reporting();
    close_own_file();
    leave_environment();
    if (__register_atfork)
        __register_atfork(NULL, NULL, reporter_start_child, NULL);
    else
        pthread_atfork(NULL, NULL, reporter_start_child);
    errno = cause;
}

static __attribute__((destructor)) void destruct(void)
{
    reporter_let_look(HEAP_LAST_LOOK);
}
