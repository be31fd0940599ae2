#include "analysis/waits/script_waits.h"

#include "base/text.h"

/* By the end of a function's path and of its name, as older versions do not name its class. */
static const struct clue {
    const char *file, *name;
    enum wait_kind kind;
} clues[] = {
    {"[python]", "lock.acquire", WAIT_MUTEX},
    {"[python]", "lock.__enter__", WAIT_MUTEX},
    {"[python]", "RLock.acquire", WAIT_MUTEX},
    {"[python]", "RLock.__enter__", WAIT_MUTEX},
    {"[python]", "SimpleQueue.get", WAIT_CONDITION},
    {"[python]", "_ThreadHandle.join", WAIT_JOIN},
    {"/threading.py", "__enter__", WAIT_MUTEX},
    {"/threading.py", "_acquire_restore", WAIT_MUTEX},
    {"/threading.py", "wait", WAIT_CONDITION},
    {"/threading.py", "join", WAIT_JOIN},
    {"/threading.py", "_wait_for_tstate_lock", WAIT_JOIN},
    {"/threading.py", "_shutdown", WAIT_JOIN},
    {"/concurrent/futures/thread.py", "_worker", WAIT_CONDITION},
    {"/logging/__init__.py", "acquire", WAIT_MUTEX},
    {"/logging/__init__.py", "handle", WAIT_MUTEX},
    /* Idle workers queue for its lock, while one of them reads the pipe. */
    {"/multiprocessing/queues.py", "get", WAIT_CONDITION},
    {"/multiprocessing/synchronize.py", "__enter__", WAIT_SHARED_SEMAPHORE},
    {"/multiprocessing/synchronize.py", "wait", WAIT_CONDITION},
    {"[ruby]", "Mutex#lock", WAIT_MUTEX},
    {"[ruby]", "Mutex#synchronize", WAIT_MUTEX},
    {"[ruby]", "Monitor#enter", WAIT_MUTEX},
    {"[ruby]", "Monitor#synchronize", WAIT_MUTEX},
    {"[ruby]", "Monitor#mon_enter", WAIT_MUTEX},
    {"[ruby]", "Monitor#mon_synchronize", WAIT_MUTEX},
    {"[ruby]", "Mutex#sleep", WAIT_CONDITION},
    {"[ruby]", "ConditionVariable#wait", WAIT_CONDITION},
    {"[ruby]", "Queue#pop", WAIT_CONDITION},
    {"[ruby]", "Queue#shift", WAIT_CONDITION},
    {"[ruby]", "Queue#deq", WAIT_CONDITION},
    {"[ruby]", "SizedQueue#pop", WAIT_CONDITION},
    {"[ruby]", "SizedQueue#push", WAIT_CONDITION},
    {"[ruby]", "SizedQueue#<<", WAIT_CONDITION},
    {"[ruby]", "Thread#join", WAIT_JOIN},
    {"[ruby]", "Thread#value", WAIT_JOIN},
    {"[ruby]", "Kernel#sleep", WAIT_SLEEP},
    {"[ruby]", "Kernel.sleep", WAIT_SLEEP},
    {"<internal:thread_sync>", "pop", WAIT_CONDITION},
    {"<internal:thread_sync>", "push", WAIT_CONDITION},
    {"<internal:thread_sync>", "wait", WAIT_CONDITION},
    {"<internal:thread_sync>", "lock", WAIT_MUTEX},
    {"<internal:thread_sync>", "synchronize", WAIT_MUTEX},
};

static bool ends_in_name(const char *name, const char *end)
{
    return text_ends(name, end) &&
           (strlen(name) == strlen(end) || strchr(".:#", name[strlen(name) - strlen(end) - 1]));
}

static const struct clue *clue_of(const struct function *function)
{
    array_each (clue, clues)
        if (text_ends(function->module->path, clue->file) &&
            ends_in_name(function->name, clue->name))
            return clue;
    return NULL;
}

/* Ruby's first thread waits for anything in ppoll(), so that signals reach it. */
static bool may_be_for_thread(enum wait_kind kind, enum language language)
{
    return kind != WAIT_PAGE_FAULT &&
           (language == LANGUAGE_RUBY || (kind != WAIT_IO && kind != WAIT_CHILD &&
                                          kind != WAIT_SLEEP && kind != WAIT_FILE_LOCK));
}

/* Python's own locks are all that it makes of semaphores, and they may have no frame. */
static bool is_plain_lock(enum wait_kind kind, enum language language)
{
    return language == LANGUAGE_PYTHON && (kind == WAIT_SEMAPHORE || kind == WAIT_FUTEX);
}

static bool is_of_extension(const struct function *function)
{
    return function->module && function->module->key.kind == MODULE_FILE &&
           !function_is_of_interpreter(function) && !text_starts(function->key.dso, "libc.") &&
           !text_starts(function->key.dso, "libc-") &&
           !text_starts(function->key.dso, "libpthread") &&
           !text_starts(function->key.dso, "ld-musl");
}

static void retell(struct wait_story *story, enum wait_kind kind, enum language language)
{
    story->kind = kind;
    story->language = language;
}

/*
 * In Python the outermost clue in a row of them counts, as a condition is made of locks; but once
 * woken it takes its own lock again. A function with no clue ends the row.
 */
void script_wait_refine(struct wait_story *story, struct symbolizer *symbolizer,
                        const u32_vec *locations)
{
    enum wait_kind native = story->kind;
    bool has_callee = false; /* that may wait for something of its own */
    vec_each (location, locations) {
        u32 frame = names_own_frame(symbolizer_name(symbolizer, *location));
        const struct function *function = symbolizer_function(symbolizer, frame);
        has_callee |= is_of_extension(function);
        if (!function_is_interpreted(function))
            continue;
        enum language language = function->module->language;
        const struct clue *clue = clue_of(function);
        if (module_is_vm(function->module))
            return;
        if (function_mark(function) == MARK_LOCK && native != WAIT_PAGE_FAULT) {
            retell(story, WAIT_INTERPRETER_LOCK, language);
            story->is_unexplained = false;
            return;
        }
        if (!may_be_for_thread(native, language))
            return;
        if (clue)
            retell(story, clue->kind, language);
        else if (function_is_script(function) && !has_callee && is_plain_lock(native, language))
            retell(story, WAIT_MUTEX, language);
        if (language != LANGUAGE_PYTHON || (!clue && function_is_script(function)) ||
            ends_in_name(function->name, "_acquire_restore"))
            return;
        has_callee = true;
    }
}
