#include "analysis/waits/wait_kinds.h"

#include "arch/syscalls.h"
#include "base/text.h"
#include "event/waiting.h"

struct clue {
    const char *words;
    enum wait_kind kind;
};

/* Any call that is not here and takes a descriptor or a path is I/O. */
static const struct clue calls[] = {
    {" futex futex_wait futex_waitv ", WAIT_FUTEX},
    {" nanosleep clock_nanosleep pause restart_syscall rt_sigtimedwait ", WAIT_SLEEP},
    {" wait4 waitid vfork clone clone3 rt_sigsuspend ", WAIT_CHILD},
    {" flock fcntl ", WAIT_FILE_LOCK},
    {" semop semtimedop ", WAIT_SEMAPHORE},
    {" poll ppoll select pselect6 sync msync io_getevents io_pgetevents msgrcv msgsnd "
     "mq_timedreceive mq_timedsend ",
     WAIT_IO},
};

/* In the names of a lock library's functions. */
static const struct clue functions[] = {
    {"cond", WAIT_CONDITION}, {"Cond", WAIT_CONDITION}, {"cnd_", WAIT_CONDITION},
    {"rwlock", WAIT_RWLOCK},  {"RwLock", WAIT_RWLOCK},  {"shared_mutex", WAIT_RWLOCK},
    {"mutex", WAIT_MUTEX},    {"Mutex", WAIT_MUTEX},    {"mtx_", WAIT_MUTEX},
    {"lll_lock", WAIT_MUTEX}, {"sem_", WAIT_SEMAPHORE}, {"join", WAIT_JOIN},
};

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[WAIT_KIND_COUNT] = {
        "runnable", "mutex", "rwlock", "file lock", "condition",  "semaphore", "join",
        "futex",    "child", "io",     "sleep",     "page fault", "unknown"};
    return names[kind];
}

static enum wait_kind kind_of_label(const char *label)
{
    if (!text_starts(label, LABEL_IN_CALL))
        return text_equal(label, LABEL_RUNNABLE)     ? WAIT_RUNNABLE
               : text_equal(label, LABEL_PAGE_FAULT) ? WAIT_PAGE_FAULT
                                                     : WAIT_UNKNOWN;
    if (strstr(label, DETAIL_JOIN) || strstr(label, DETAIL_SLEEP))
        return strstr(label, DETAIL_JOIN) ? WAIT_JOIN : WAIT_SLEEP;
    label += strlen(LABEL_IN_CALL);
    AUTO_FREE char *name = xstrndup(label, strcspn(label, ":,]")), *word = xasprintf(" %s ", name);
    array_each (clue, calls)
        if (strstr(clue->words, word))
            return clue->kind;
    const struct syscall *call = syscall_by_name(name);
    return call && call->arguments &&
                   (strstr(call->arguments, ":F") || strstr(call->arguments, ":P"))
               ? WAIT_IO
               : WAIT_UNKNOWN;
}

/* By name too, as a static program has no library, and templates lie in their user's code. */
static bool is_library(const struct function *function)
{
    static const char *const modules[] = {"libc.so",   "libc-",  "libpthread", "ld-musl",
                                          "libstdc++", "libc++", "libgomp",    "[vdso]"};
    static const char *const names[] = {
        "std::",       "<std::",     "core::",           "<core::",
        "parking_lot", "lock_api::", "absl::",           "__gthread",
        "pthread_",    "__pthread",  "___pthread",       "__GI_",
        "__lll_",      "lll_",       "futex_",           "__futex",
        "__libc_",     "__new_sem",  "__syscall_cancel", "__internal_syscall"};
    const char *space = strchr(function->name, ' '), *name = function->name;
    if (space && (size_t)(space - name) < strcspn(name, "<("))
        name = space + 1; /* after a template's return type */
    array_each (module, modules)
        if (text_starts(function->key.dso, *module))
            return true;
    array_each (prefix, names)
        if (text_starts(name, *prefix))
            return true;
    return function_is_kernel(function) || text_equal(name, "syscall");
}

static void refine(struct wait_story *story, const struct function *function)
{
    /* Template arguments and parameters name other things: a condition takes a mutex. */
    AUTO_FREE char *name = xstrndup(function->name, strcspn(function->name + 1, "(") + 1);
    array_each (clue, functions) {
        if (strstr(name, clue->words)) {
            /* On its way out, a condition takes its mutex again, and that wait is the mutex's. */
            if (story->kind != WAIT_MUTEX || clue->kind != WAIT_CONDITION)
                story->kind = story->kind == WAIT_CONDITION ? WAIT_CONDITION : clue->kind;
            return;
        }
    }
}

struct wait_story wait_story_of(struct symbolizer *symbolizer, const u32_vec *locations)
{
    struct wait_story story = {WAIT_UNKNOWN, "", NO_FRAME};
    bool is_futex = false;
    vec_each (location, locations) {
        struct location_names names = symbolizer_name(symbolizer, *location);
        for (u32 frame = names.first; frame < names.first + names.count; frame++) {
            const struct function *function = symbolizer_function(symbolizer, frame);
            if (location == locations->items) {
                story.kind = kind_of_label(story.label = function->name);
                is_futex = story.kind == WAIT_FUTEX;
            } else if (!is_library(function)) {
                story.site = frame;
                return story;
            } else if (is_futex && !function_is_kernel(function)) {
                refine(&story, function);
            }
        }
    }
    return story;
}
