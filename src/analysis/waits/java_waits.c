#include "analysis/waits/java_waits.h"

#include "base/text.h"

#define LOCKS "java.util.concurrent.locks."

/* By the start of a method's name. The innermost that has one counts. */
static const struct clue {
    const char *name;
    enum wait_kind kind;
} clues[] = {
    {LOCKS "AbstractQueuedSynchronizer$ConditionObject.", WAIT_CONDITION},
    {LOCKS "AbstractQueuedLongSynchronizer$ConditionObject.", WAIT_CONDITION},
    {LOCKS "ReentrantLock", WAIT_MUTEX},
    {LOCKS "ReentrantReadWriteLock", WAIT_RWLOCK},
    {LOCKS "StampedLock", WAIT_RWLOCK},
    {"java.util.concurrent.Semaphore.", WAIT_SEMAPHORE},
    {"java.lang.Thread.join", WAIT_JOIN},
    {"java.lang.Thread.sleep", WAIT_SLEEP},
};

static bool is_java(const struct function *function)
{
    return function_is_interpreted(function) && function->module->language == LANGUAGE_JAVA;
}

bool java_function_only_waits(const struct function *function)
{
    return is_java(function) && (text_starts(function->name, LOCKS) ||
                                 text_starts(function->name, "jdk.internal.misc.Unsafe.park") ||
                                 text_starts(function->name, "java.lang.Object.wait"));
}

static const struct clue *clue_of(const struct function *function)
{
    static const struct clue monitor = {"", WAIT_MUTEX};
    array_each (clue, clues)
        if (text_starts(function->name, clue->name))
            return clue;
    return function_mark(function) == MARK_MONITOR ? &monitor : NULL;
}

void java_wait_refine(struct wait_story *story, struct symbolizer *symbolizer,
                      const u32_vec *locations)
{
    if (story->kind != WAIT_CONDITION && story->kind != WAIT_FUTEX && story->kind != WAIT_UNKNOWN)
        return;
    vec_each (location, locations) {
        const struct function *function = symbolizer_function(
            symbolizer, names_own_frame(symbolizer_name(symbolizer, *location)));
        const struct clue *clue = is_java(function) ? clue_of(function) : NULL;
        if (clue) {
            story->kind = clue->kind;
            story->language = LANGUAGE_JAVA;
            story->is_unexplained = false;
        }
        if (clue || script_rank_of(function) > RANK_STANDARD)
            return;
    }
}
