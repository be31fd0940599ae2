#include "analysis/waits/wait_kinds.h"

#include <ctype.h>

#include "analysis/waits/java_waits.h"
#include "analysis/waits/script_waits.h"
#include "base/text.h"
#include "event/waiting.h"

#define OWN_LOCK_DEPTH 6 /* frames above the C library */

struct clue {
    const char *words;
    enum wait_kind kind;
};

static const enum wait_kind kinds_by_cause[CAUSE_KIND_COUNT] = {
    [CAUSE_UNKNOWN] = WAIT_UNKNOWN,
    [CAUSE_TOO_SHORT] = WAIT_UNKNOWN,
    [CAUSE_PAGE_FAULT] = WAIT_PAGE_FAULT,
    [CAUSE_CALL] = WAIT_UNKNOWN,
    [CAUSE_FUTEX] = WAIT_FUTEX,
    [CAUSE_JOIN] = WAIT_JOIN,
    [CAUSE_DESCRIPTOR] = WAIT_IO,
    [CAUSE_CHILD] = WAIT_CHILD,
    [CAUSE_TIMER] = WAIT_SLEEP,
    [CAUSE_FILE_LOCK] = WAIT_FILE_LOCK,
    [CAUSE_SEMAPHORE] = WAIT_SHARED_SEMAPHORE,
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
        "runnable", "mutex",     "rwlock",     "semaphore", "file lock", "interpreter lock",
        "lock",     "condition", "semaphore",  "join",      "futex",     "child",
        "io",       "sleep",     "page fault", "unknown"};
    return names[kind];
}

/* Other recorders' samples have no label. */
static struct wait_label label_of(const struct function *leaf)
{
    return wait_label_of_code(leaf->module ? leaf->module->wait_code : 0);
}

static struct wait_story story_of_leaf(const struct function *leaf)
{
    struct wait_label label = label_of(leaf);
    bool is_runnable = label.state == STATE_RUNNABLE;
    return (struct wait_story){.kind = is_runnable ? WAIT_RUNNABLE : kinds_by_cause[label.kind],
                               .label = leaf->name,
                               .is_unexplained = !is_runnable && label.kind <= CAUSE_TOO_SHORT,
                               .site = NO_FRAME};
}

/* By name too, as a static program has no library, and templates lie in their user's code. */
bool function_is_library(const struct function *function)
{
    static const char *const modules[] = {"libc.so", "libc-",     "libpthread",
                                          "ld-musl", "libstdc++", "libc++",
                                          "libgomp", "[vdso]",    "ld-linux"};
    static const char *const names[] = {"std::",
                                        "<std::",
                                        "core::",
                                        "<core::",
                                        "parking_lot",
                                        "lock_api::",
                                        "absl::",
                                        "__gthread",
                                        "pthread_",
                                        "__pthread",
                                        "___pthread",
                                        "__GI_",
                                        "__lll_",
                                        "lll_",
                                        "futex_",
                                        "__futex",
                                        "__libc_",
                                        "sem_wait",
                                        "sem_timedwait",
                                        "sem_clockwait",
                                        "do_futex_wait",
                                        "__new_sem",
                                        "__syscall_cancel",
                                        "__internal_syscall",
                                        "uv_mutex_",
                                        "uv_rwlock_",
                                        "uv_cond_",
                                        "uv_sem_",
                                        "uv__sem_",
                                        "syscall.",
                                        "runtime/internal/",
                                        "internal/runtime/",
                                        "golang.org/x/sys/unix.",
                                        "os::PlatformEvent::",
                                        "PlatformEvent::",
                                        "PGSemaphore",
                                        "LWLock"};
    static const char *const calls[] = {
        "syscall", "flock",   "fcntl", "fcntl64",   "fcntl64_nocancel_adjusted",
        "lockf",   "lockf64", "semop", "semtimedop"};
    const char *space = strchr(function->name, ' '), *name = function->name;
    if (function_is_interpreted(function))
        return script_rank_of(function) < RANK_OWN;
    if (space && (size_t)(space - name) < strcspn(name, "<("))
        name = space + 1; /* after a template's return type */
    array_each (module, modules)
        if (text_starts(function->key.dso, *module))
            return true;
    array_each (prefix, names)
        if (text_starts(name, *prefix))
            return true;
    array_each (call, calls)
        if (text_equal(name + strspn(name, "_"), *call))
            return true;
    return function_is_kernel(function);
}

bool frame_is_library(const struct symbolizer *symbolizer, u32 frame)
{
    static const char *const folders[] = {"/usr/include/", "/include/c++/",  "/usr/lib/gcc/",
                                          "library/core/", "library/alloc/", "library/std/"};
    const char *file = symbolizer->frames.items[frame].file;
    array_each (folder, folders)
        if (file && strstr(file, *folder))
            return true;
    return function_is_library(symbolizer_function(symbolizer, frame));
}

bool frame_is_library_in(const struct symbolizer *symbolizer, u32 frame, enum script_rank rank)
{
    if (rank && !script_stack_owns(symbolizer, frame, rank))
        return true;
    return !function_is_script(symbolizer_function(symbolizer, frame)) &&
           frame_is_library(symbolizer, frame);
}

bool function_is_main(const struct function *function)
{
    return function->is_top_level || text_equal(function->name, "main") ||
           (function_is_script(function) && function->module->language == LANGUAGE_JAVA &&
            text_ends(function->name, ".main"));
}

bool function_is_start(const struct function *function)
{
    static const char *const names[] = {"_start",       "start_thread",   "clone",
                                        "clone3",       "thread_start",   "runtime.goexit",
                                        "runtime.main", "runtime.mstart", "runtime.clone"};
    const char *name = function->name + (text_starts(function->name, "__") ? 2 : 0);
    if (function_is_interpreted(function))
        return false;
    array_each (each, names)
        if (text_equal(name, *each))
            return true;
    return text_starts(name, "libc_start_") || text_starts(name, "runtime.goexit.");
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

bool name_has_word(const char *name, const char *word)
{
    for (const char *at = name; (at = strcasestr(at, word)); at++)
        if ((at == name || !isalpha((u8)at[-1]) || (isupper((u8)*at) && !isupper((u8)at[-1]))) &&
            !islower((u8)at[strlen(word)]))
            return true;
    return false;
}

/* A program that calls futex itself says in its function's name what it is for. */
static enum wait_kind kind_by_own_name(const struct function *function)
{
    static const char *const signals[] = {"cond", "condition", "condvar", "cv", "free", "park"};
    AUTO_FREE char *name = xstrndup(function->name, strcspn(function->name + 1, "(") + 1);
    array_each (word, signals)
        if (name_has_word(name, *word))
            return WAIT_FUTEX;
    return name_has_word(name, "rwlock")                                 ? WAIT_RWLOCK
           : name_has_word(name, "lock") || name_has_word(name, "mutex") ? WAIT_MUTEX
                                                                         : WAIT_FUTEX;
}

static bool wraps_futex(const struct function *function)
{
    const char *word = strcasestr(function->name, "futex");
    return word && kind_by_own_name(function) == WAIT_FUTEX &&
           (!strchr(function->name, '(') || word < strchr(function->name, '('));
}

/* The library's frames between a futex and the program. */
struct passage {
    u32 named, unnamed;
};

/*
 * In a stripped glibc, only semaphores and robust mutexes wait with no exported function on the
 * stack: the first two calls deep, and the second one.
 */
static enum wait_kind kind_by_passage(struct passage passage, struct futex_traits futex,
                                      const struct function *site)
{
    if (!passage.unnamed)
        return function_is_script(site) ? WAIT_FUTEX : kind_by_own_name(site);
    return passage.named || !futex.is_shared ? WAIT_FUTEX
           : passage.unnamed > 1             ? WAIT_SHARED_SEMAPHORE
                                             : WAIT_MUTEX;
}

/* HotSpot parks such a thread on a condition of its own. */
static bool enters_java_monitor(const struct function *site)
{
    return site && text_starts(site->name, "ObjectMonitor::") && name_has_word(site->name, "enter");
}

static void conclude(struct wait_story *story, struct futex_traits futex, struct passage passage,
                     const struct function *site)
{
    if (futex.is_owned || (story->kind == WAIT_CONDITION && enters_java_monitor(site)))
        story->kind = WAIT_MUTEX;
    else if (story->kind == WAIT_SEMAPHORE && futex.is_shared)
        story->kind = WAIT_SHARED_SEMAPHORE;
    else if (story->kind == WAIT_FUTEX && site)
        story->kind = kind_by_passage(passage, futex, site);
}

/* The frame of a function that waits for a lock by sleeping or polling; or NO_FRAME. */
static u32 find_own_lock(struct symbolizer *symbolizer, const u32 *locations, size_t count)
{
    /* Those of PostgreSQL, InnoDB and SQLite. */
    static const char *const names[] = {"ProcSleep", "perform_spin_delay", "lock_wait(",
                                        "lock_wait_suspend_thread(", "sqliteDefaultBusyCallback"};
    for (size_t i = 0; i < MIN(count, OWN_LOCK_DEPTH); i++) {
        struct location_names found = symbolizer_name(symbolizer, locations[i]);
        u32 frame = found.first + found.count - 1;
        array_each (name, names)
            if (text_starts(symbolizer_function(symbolizer, frame)->name, *name))
                return frame;
    }
    return NO_FRAME;
}

static struct wait_story with_own_lock(struct wait_story story, struct symbolizer *symbolizer,
                                       const u32 *locations, size_t count)
{
    u32 frame = story.kind == WAIT_RUNNABLE || wait_is_on_lock(story.kind)
                    ? NO_FRAME
                    : find_own_lock(symbolizer, locations, count);
    story.kind = frame == NO_FRAME ? story.kind : WAIT_OWN_LOCK;
    story.site = frame == NO_FRAME ? story.site : frame;
    return story;
}

static struct wait_story native_story(struct symbolizer *symbolizer, const u32_vec *locations)
{
    struct wait_story story = {WAIT_UNKNOWN, "", true, NO_FRAME, LANGUAGE_NONE, false};
    enum script_rank rank = script_rank_among(symbolizer, locations);
    struct wait_label label = {0};
    struct passage passage = {0};
    vec_each (location, locations) {
        struct location_names names = symbolizer_name(symbolizer, *location);
        for (u32 frame = names.first; frame < names.first + names.count; frame++) {
            const struct function *function = symbolizer_function(symbolizer, frame);
            bool is_futex = label.kind == CAUSE_FUTEX;
            if (location == locations->items) {
                story = story_of_leaf(function);
                label = label_of(function);
            } else if (function_is_runtimes_job(function)) {
                story.is_of_runtime = true;
            } else if (!frame_is_library_in(symbolizer, frame, rank) &&
                       !java_function_only_waits(function) &&
                       !(is_futex && wraps_futex(function))) {
                story.site = frame;
                conclude(&story, label.futex, passage, function);
                return with_own_lock(story, symbolizer, location,
                                     locations->count - (size_t)(location - locations->items));
            } else if (is_futex && !function_is_kernel(function) &&
                       !function_is_interpreted(function) &&
                       (!rank || function_is_library(function))) {
                refine(&story, function);
                *(function_has_name(function) ? &passage.named : &passage.unnamed) += 1;
            }
        }
    }
    conclude(&story, label.futex, passage, NULL);
    return story;
}

struct wait_story wait_story_of(struct symbolizer *symbolizer, const u32_vec *locations)
{
    struct wait_story story = native_story(symbolizer, locations);
    if (story.kind != WAIT_RUNNABLE)
        script_wait_refine(&story, symbolizer, locations);
    java_wait_refine(&story, symbolizer, locations);
    return story;
}
