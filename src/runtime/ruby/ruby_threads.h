/*
 * Finds the Ruby thread that a native one is running. The VM has a ring of ractors, and each of
 * those a ring of threads. A thread points to the context of its current fiber, which says where
 * that fiber's native stack is. So a thread is the one whose stack holds the stack pointer.
 *
 * `stack.thread` keeps the thread and its pthread_t, which still tell it once it has switched
 * fibers.
 */
#pragma once

#include "runtime/ruby/ruby_layouts.h"

/* With no limit set, the first thread claims all the memory below its stack, and others' stacks. */
#define RUBY_LARGEST_STACK (1024 * MIB)

#define RUBY_SHALLOW_STACK (32 * KIB)

/* The indexes of `reading->words`. */
enum ruby_word {
    RUBY_AT_RACTOR,
    RUBY_AT_THREAD,
    RUBY_AT_FRAME,
    RUBY_FRAMES_END,
    RUBY_LOADED_START, /* the frames that are in `reading->object` */
    RUBY_LOADED_END,
    RUBY_RESCUE_ISEQ, /* of a rescue or ensure clause whose own method is yet to come */
    RUBY_RESCUE_PC,
};

enum ruby_state {
    /* All that sleeps, but for the wait for the GVL, first leaves a function that can wake it. */
    RUBY_CANNOT_BE_WOKEN = 1,
};

struct ruby_thread {
    u64 address, next, native, unblock;
    u64 frame, frames_end;
    bool holds_sp;
};

/* Fails if it is not a thread that has a native stack, as one that has ended is not. */
static ALWAYS_INLINE bool ruby_load_thread(struct thread_reading *reading,
                                           const struct ruby_setup *setup,
                                           struct ruby_thread *thread)
{
    const struct ruby_layout *layout = &setup->layout;
    if (!reading_try_fetch(reading, thread->address, setup->thread_unblock + sizeof(u64)) ||
        reading_u64(reading, RUBY_THREAD_VM) != setup->vm)
        return false;
    thread->next = reading_u64(reading, 0);
    thread->native =
        layout->thread_native ? reading_u64(reading, layout->thread_native) : thread->address;
    thread->unblock = reading_u64(reading, setup->thread_unblock);
    if (!reading_try_fetch(reading, reading_u64(reading, layout->thread_context),
                           layout->context_machine + RUBY_MACHINE_SIZE + sizeof(u64)) ||
        reading_u64(reading, layout->context_thread) != thread->address)
        return false;
    u64 start = reading_u64(reading, layout->context_machine + RUBY_MACHINE_START),
        size = reading_u64(reading, layout->context_machine + RUBY_MACHINE_SIZE);
    thread->holds_sp = start - reading->sp < MIN(size, RUBY_LARGEST_STACK);
    thread->frame = reading_u64(reading, RUBY_CONTEXT_FRAME);
    thread->frames_end = reading_u64(reading, RUBY_CONTEXT_STACK) +
                         reading_u64(reading, RUBY_CONTEXT_STACK_WORDS) * sizeof(u64);
    return start;
}

/* 0 for a thread that is waiting for a native one to run it. */
static ALWAYS_INLINE u64 ruby_native_id(struct thread_reading *reading,
                                        const struct ruby_setup *setup,
                                        const struct ruby_thread *thread)
{
    return thread->native &&
                   reading_try_fetch(reading, thread->native + setup->layout.native_id, sizeof(u64))
               ? reading_u64(reading, 0)
               : 0;
}

/* Returns false, as the search is over. */
static ALWAYS_INLINE bool ruby_choose(struct thread_reading *reading,
                                      const struct ruby_thread *thread)
{
    reading->stack.thread[0] = thread->address;
    reading->stack.state = thread->unblock ? 0 : RUBY_CANNOT_BE_WOKEN;
    reading->words[RUBY_AT_FRAME] = thread->frame;
    reading->words[RUBY_FRAMES_END] = thread->frame ? thread->frames_end : 0;
    return false;
}

static ALWAYS_INLINE bool ruby_try_last_thread(struct thread_reading *reading,
                                               const struct ruby_setup *setup)
{
    struct ruby_thread thread = {.address = reading->stack.thread[0]};
    u64 id = reading->stack.thread[1];
    if (thread.address && ruby_load_thread(reading, setup, &thread) &&
        (thread.holds_sp || (id && ruby_native_id(reading, setup, &thread) == id)))
        return ruby_choose(reading, &thread);
    reading->stack.thread[0] = reading->stack.thread[1] = 0;
    reading->words[RUBY_AT_RACTOR] = setup->vm + RUBY_VM_RACTORS;
    return true;
}

static ALWAYS_INLINE u64 ruby_ring_of_threads(const struct thread_reading *reading,
                                              const struct ruby_setup *setup)
{
    return reading->words[RUBY_AT_RACTOR] - setup->ractor_link + setup->ractor_threads;
}

static ALWAYS_INLINE bool ruby_enter_next_ractor(struct thread_reading *reading,
                                                 const struct ruby_setup *setup)
{
    u64 link = reading_word(reading, reading->words[RUBY_AT_RACTOR]);
    if (link == setup->vm + RUBY_VM_RACTORS || !reading_visit(reading, link))
        return false;
    reading->words[RUBY_AT_RACTOR] = link;
    u64 ring = ruby_ring_of_threads(reading, setup), first = reading_word(reading, ring);
    reading->words[RUBY_AT_THREAD] = first == ring ? 0 : first;
    return true;
}

/*
 * From 3.3 on, a new thread waits for the GVL before it notes where its stack is. But a pthread_t
 * is an address at the top of that stack.
 */
static ALWAYS_INLINE bool ruby_is_starting(struct thread_reading *reading,
                                           const struct ruby_setup *setup,
                                           struct ruby_thread *thread)
{
    thread->frame = 0;
    return ruby_native_id(reading, setup, thread) - reading->sp < RUBY_SHALLOW_STACK;
}

static ALWAYS_INLINE bool ruby_try_next_thread(struct thread_reading *reading,
                                               const struct ruby_setup *setup)
{
    struct ruby_thread thread = {.address = reading->words[RUBY_AT_THREAD]};
    if (ruby_load_thread(reading, setup, &thread) ? thread.holds_sp
                                                  : ruby_is_starting(reading, setup, &thread)) {
        reading->stack.thread[1] = ruby_native_id(reading, setup, &thread);
        return ruby_choose(reading, &thread);
    }
    reading->words[RUBY_AT_THREAD] =
        thread.next == ruby_ring_of_threads(reading, setup) ? 0 : thread.next;
    return reading_check(reading, thread.next) && reading_visit(reading, thread.address);
}

static ALWAYS_INLINE bool ruby_seek(struct thread_reading *reading, const void *setup)
{
    if (!reading->index)
        return ruby_try_last_thread(reading, setup);
    return reading->words[RUBY_AT_THREAD] ? ruby_try_next_thread(reading, setup)
                                          : ruby_enter_next_ractor(reading, setup);
}
