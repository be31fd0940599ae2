#include "reporter.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "link.h"

/* glibc's. Where there is none, the stack's end is found from the environment, which lies there. */
extern void *__libc_stack_end __attribute__((weak));

struct reporter reporter;
__thread struct thread_reporter this_thread;

void reporter_add_allocator(struct heap_range code)
{
    for (size_t i = 0; i < reporter.allocator_count; i++)
        if (reporter.allocators[i].start == code.start)
            return;
    if (reporter.allocator_count < HEAP_MOST_ALLOCATORS)
        reporter.allocators[reporter.allocator_count++] = code;
}

bool reporter_tell(struct heap_message *message, const void *more, size_t size, int *descriptor)
{
    if (reporter.stage != REPORTING || this_thread.is_telling)
        return false;
    int cause = errno;
    this_thread.is_telling = true;
    message->unsampled = this_thread.unsampled;
    enum link_result result = link_send(message, more, size, descriptor);
    if (result == LINK_BROKEN)
        reporter.stage = ALONE;
    this_thread.is_telling = false;
    errno = cause;
    return result == LINK_SENT;
}

static bool has_interpreter(void)
{
    static const char *const functions[] = {"_PyEval_EvalFrameDefault", "execute_ex",
                                            "ruby_run_node"};
    array_each (name, functions)
        if (objects_find(objects_first(), *name))
            return true;
    return false;
}

void reporter_start(void)
{
    reporter.main_stack_end =
        &__libc_stack_end ? (uintptr_t)__libc_stack_end + 4 * sizeof(void *) : (uintptr_t)environ;
    reporter.has_go = object_function(objects_first(), "crosscall2");
    if (reporter.stage == REPORTING &&
        !link_start((struct link_greeting){reporter.allocators, reporter.allocator_count,
                                           reporter.has_go, has_interpreter()}))
        reporter.stage = ALONE;
    if (reporter.has_gaps)
        reporter_omit(OBSTACLE_READ_ONLY, "");
}

void reporter_start_child(void)
{
    int cause = errno;
    this_thread = (struct thread_reporter){0};
    reporter.has_sampled = false;
    if (reporter.stage == REPORTING)
        link_start_child();
    errno = cause;
}

void reporter_omit(enum heap_obstacle obstacle, const char *library)
{
    reporter_tell(&(struct heap_message){.news = HEAP_OMITS, .obstacle = obstacle, .waits = true},
                  library, MIN(strlen(library), HEAP_MOST_STACK), NULL);
}

void reporter_let_look(enum heap_news news)
{
    if (reporter.has_sampled)
        reporter_tell(&(struct heap_message){.news = news, .waits = true}, NULL, 0, NULL);
}

/* A thread's descriptor lies just above its stack. 0 if it is deep, or is a coroutine's. */
static size_t stack_size_above(uintptr_t sp)
{
    uintptr_t of_thread = (uintptr_t)pthread_self() - sp, of_main = reporter.main_stack_end - sp;
    return of_main <= HEAP_MOST_STACK ? of_main : of_thread <= HEAP_MOST_STACK ? of_thread : 0;
}

static void tell_with_stack(struct heap_message *message)
{
    size_t stack_size = reporter.has_go ? 0 : stack_size_above(message->sp);
    message->waits = !stack_size;
    reporter.has_sampled = true;
    reporter_tell(message, (const void *)(uintptr_t)message->sp, stack_size, NULL);
    if (message->has_interpreter)
        picker_note_wait(message->news == HEAP_ALLOCATED ? &this_thread.blocks : &this_thread.maps);
}

void reporter_consider(uintptr_t block, size_t size, CALLER_PARAMETERS)
{
    double stands_for = picker_weigh(&this_thread.blocks, size, pc + 1);
    if (!stands_for) {
        this_thread.unsampled++;
        return;
    }
    tell_with_stack(&(struct heap_message){.news = HEAP_ALLOCATED,
                                           .is_untracked = !tracked_add(block),
                                           .address = block,
                                           .size = size,
                                           .stands_for = stands_for,
                                           .pc = pc,
                                           .sp = sp,
                                           .fp = fp});
}

void reporter_free(uintptr_t block)
{
    if (block && tracked_remove(block))
        reporter_tell(&(struct heap_message){.news = HEAP_FREED, .address = block}, NULL, 0, NULL);
    else
        this_thread.unsampled -= block != 0;
}

/* Each is told, as ferv hears of it from the kernel too, and must not count it twice. */
static void tell_mapping(struct heap_message *message, size_t new_size)
{
    if (new_size && !reporter_is_nested(message->pc))
        message->stands_for = picker_weigh(&this_thread.maps, new_size, message->pc);
    if (message->stands_for)
        tell_with_stack(message);
    else
        reporter_tell(message, NULL, 0, NULL);
}

void reporter_note_mapping(enum heap_news news, uintptr_t start, size_t size, CALLER_PARAMETERS)
{
    tell_mapping(
        &(struct heap_message){
            .news = news, .address = start, .size = size, .pc = pc, .sp = sp, .fp = fp},
        size);
}

void reporter_note_remapping(uintptr_t old, size_t old_size, uintptr_t start, size_t size,
                             CALLER_PARAMETERS)
{
    tell_mapping(&(struct heap_message){.news = HEAP_REMAPPED,
                                        .address = start,
                                        .size = size,
                                        .old = {old, old_size},
                                        .pc = pc,
                                        .sp = sp,
                                        .fp = fp},
                 size - MIN(size, old_size));
}
