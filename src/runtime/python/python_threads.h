/*
 * Finds a thread's PyThreadState from its stack pointer alone, whether or not it holds the GIL.
 *
 * Each state has its thread's pthread_t, the address of a struct that libc puts at the top of the
 * thread's stack:
 *
 *     | guard | ...  sp  ...frames... | pthread | guard | ... the next thread's ... | pthread |
 *
 * So a thread's own is the nearest above sp, unless it has no state. To tell, the struct is
 * searched for the start and size of its stack, which every libc keeps side by side somewhere. The
 * process's first thread has its struct elsewhere, and so no such pair.
 *
 * What was found is the hint for next time: `stack.thread` holds the state, and the pthread_t with
 * the stack's size above it.
 */
#pragma once

#include "runtime/interpreter/reading.h"
#include "runtime/python/python_layout.h"

#define PYTHON_ID_BITS 48
#define PYTHON_STACK_UNIT (16 * KIB)
#define PYTHON_STACK_UNITS UINT64_C(0xffff)
#define PYTHON_PTHREAD_SIZE (2 * KIB)    /* so far it is searched */
#define PYTHON_ABOVE_PTHREAD MIB         /* room for thread-local variables */
#define PYTHON_FIRST_STACK_GAP (8 * MIB) /* no other stack is so near below the first */

enum python_word {
    PYTHON_PHASE,
    PYTHON_NEWEST, /* interpreter, if there are several */
    PYTHON_NEXT_INTERPRETER,
    PYTHON_CURSOR, /* a state, or an offset in the pthread */
    PYTHON_MAIN_ID,
    PYTHON_LAST,        /* the best distance so far; a word of the pthread; or the callee's kind */
    PYTHON_FRAME,       /* the next one to step to */
    PYTHON_OUTER_FRAME, /* the same in the interpreter that has called this one */
};

enum python_phase {
    PYTHON_TRY_HINT,
    PYTHON_FIND_NEAREST,
    PYTHON_FIND_STACK,
    PYTHON_FIND_NESTED,
};

enum python_state {
    PYTHON_HAS_STATE = 1,
    PYTHON_IS_FIRST = 2,
    PYTHON_IS_FREE_THREADED = 4,
};

/* A pointer that leads nowhere is a tear if the thread is running, and worth another try. */
static ALWAYS_INLINE bool python_load(struct thread_reading *reading, u64 address, u64 size)
{
    return reading_try_fetch(reading, address, size) ||
           reading_fail(reading, reading->is_moving ? READ_DAMAGED : READ_UNREADABLE);
}

static ALWAYS_INLINE u64 python_hinted_id(const struct thread_reading *reading)
{
    return reading->stack.thread[1] % BIT(PYTHON_ID_BITS);
}

/* Whether `address` is in the hinted stack. */
static ALWAYS_INLINE bool python_stack_holds(const struct thread_reading *reading, u64 address)
{
    u64 size = (reading->stack.thread[1] >> PYTHON_ID_BITS) * PYTHON_STACK_UNIT;
    return size ? python_hinted_id(reading) - address < size
                : reading->is_first_thread && address + PYTHON_FIRST_STACK_GAP > reading->sp;
}

/* Of the state that is loaded: its innermost frame or, in 3.11 and 3.12, what holds that; or 0. */
static ALWAYS_INLINE u64 python_top(const struct thread_reading *reading,
                                    const struct python_layout *layout, u64 state)
{
    if (layout->thread_root_cframe) {
        u64 cframe = reading_u64(reading, layout->thread_cframe);
        return cframe == state + layout->thread_root_cframe ? 0 : cframe;
    }
    u64 frame = reading_u64(reading, layout->at.thread_frame);
    u64 base = layout->at.thread_base_frame;
    return base && frame == reading_u64(reading, base) ? 0 : frame;
}

static ALWAYS_INLINE void python_own(struct thread_reading *reading,
                                     const struct python_layout *layout)
{
    reading->stack.state = PYTHON_HAS_STATE | reading->is_first_thread * PYTHON_IS_FIRST |
                           layout->is_free_threaded * PYTHON_IS_FREE_THREADED;
}

static ALWAYS_INLINE bool python_disown(struct thread_reading *reading)
{
    reading->stack.thread[0] = reading->stack.thread[1] = reading->words[PYTHON_FRAME] = 0;
    return false;
}

static ALWAYS_INLINE bool python_begin_walk(struct thread_reading *reading, enum python_phase phase,
                                            u64 interpreter)
{
    reading->words[PYTHON_PHASE] = phase;
    reading->words[PYTHON_NEXT_INTERPRETER] = interpreter;
    reading->words[PYTHON_CURSOR] = reading->words[PYTHON_FRAME] = 0;
    reading->words[PYTHON_LAST] = reading->landmark = UINT64_MAX;
    return true;
}

static ALWAYS_INLINE bool python_try_hint(struct thread_reading *reading,
                                          const struct python_setup *setup)
{
    const struct python_layout *layout = &setup->layout;
    if (!reading_fetch(reading, setup->interpreters, layout->main_thread + sizeof(u64)))
        return false;
    u64 newest = reading->object[0], state = reading->stack.thread[0];
    reading->words[PYTHON_MAIN_ID] = reading_u64(reading, layout->main_thread);
    if (newest != reading->object[1]) {
        reading->words[PYTHON_NEWEST] = newest;
    } else if (state && python_stack_holds(reading, reading->sp) &&
               reading_try_fetch(reading, state, setup->thread_size) &&
               reading_u64(reading, layout->at.thread_id) == python_hinted_id(reading) &&
               reading_u64(reading, layout->at.thread_interpreter) == newest) {
        reading->words[PYTHON_FRAME] = python_top(reading, layout, state);
        if (reading->words[PYTHON_FRAME]) {
            python_own(reading, layout);
            return false;
        }
    }
    python_disown(reading);
    return python_begin_walk(reading, PYTHON_FIND_NEAREST, newest);
}

static ALWAYS_INLINE void python_offer_nearest(struct thread_reading *reading, u64 state, u64 id,
                                               u64 top)
{
    bool is_main = reading->is_first_thread && id == reading->words[PYTHON_MAIN_ID];
    u64 distance = id > reading->sp ? id - reading->sp : BIT(PYTHON_ID_BITS);
    /* Of a thread's several states, one that has frames is nearer. */
    distance += !top;
    if ((id <= reading->sp && !is_main) || id >> PYTHON_ID_BITS ||
        distance >= reading->words[PYTHON_LAST])
        return;
    reading->words[PYTHON_LAST] = distance;
    reading->words[PYTHON_FRAME] = top;
    reading->stack.thread[0] = state;
    reading->stack.thread[1] = id;
}

/* Until 3.13 a thread may borrow the state of another interpreter, which keeps its maker's id. */
static ALWAYS_INLINE void python_offer_nested(struct thread_reading *reading,
                                              const struct python_layout *layout, u64 state, u64 id,
                                              u64 top)
{
    if (!top || !(layout->thread_cframe
                      ? python_stack_holds(reading, reading_u64(reading, layout->thread_cframe))
                      : id == python_hinted_id(reading)))
        return;
    reading->words[reading->words[PYTHON_FRAME] ? PYTHON_OUTER_FRAME : PYTHON_FRAME] = top;
    reading->stack.thread[0] = state;
}

static ALWAYS_INLINE bool python_end_walk(struct thread_reading *reading)
{
    if (reading->words[PYTHON_PHASE] == PYTHON_FIND_NESTED || !reading->stack.thread[0])
        return false;
    reading->words[PYTHON_PHASE] = PYTHON_FIND_STACK;
    reading->words[PYTHON_LAST] = 0;
    return true;
}

/* Looks at one interpreter or one state. */
static ALWAYS_INLINE bool python_walk(struct thread_reading *reading,
                                      const struct python_setup *setup)
{
    const struct python_layout *layout = &setup->layout;
    u64 state = reading->words[PYTHON_CURSOR], next = reading->words[PYTHON_NEXT_INTERPRETER];
    if (!state && !next)
        return python_end_walk(reading);
    if (!state) {
        reading->words[PYTHON_CURSOR] =
            reading_word(reading, next + layout->at.interpreter_threads);
        reading->words[PYTHON_NEXT_INTERPRETER] =
            reading_word(reading, next + layout->at.interpreter_next);
        return reading_visit(reading, next + 1);
    }
    if (!reading_visit(reading, state) || !python_load(reading, state, setup->thread_size))
        return false;
    u64 id = reading_u64(reading, layout->at.thread_id), top = python_top(reading, layout, state);
    if (reading->words[PYTHON_PHASE] == PYTHON_FIND_NEAREST)
        python_offer_nearest(reading, state, id, top);
    else
        python_offer_nested(reading, layout, state, id, top);
    reading->words[PYTHON_CURSOR] = reading_u64(reading, layout->at.thread_next);
    return true;
}

static ALWAYS_INLINE bool python_accept(struct thread_reading *reading,
                                        const struct python_setup *setup)
{
    python_own(reading, &setup->layout);
    return reading->words[PYTHON_NEWEST] &&
           python_begin_walk(reading, PYTHON_FIND_NESTED, reading->words[PYTHON_NEWEST]);
}

/* Looks at one word of the pthread. */
static ALWAYS_INLINE bool python_find_stack(struct thread_reading *reading,
                                            const struct python_setup *setup)
{
    u64 id = reading->stack.thread[1], offset = reading->words[PYTHON_CURSOR];
    if (offset >= PYTHON_PTHREAD_SIZE ||
        (offset % READING_OBJECT_SIZE == 0 &&
         !reading_try_fetch(reading, id + offset, READING_OBJECT_SIZE)))
        return reading->is_first_thread ? python_accept(reading, setup) : python_disown(reading);
    u64 start = reading->words[PYTHON_LAST], size = reading_u64(reading, offset);
    reading->words[PYTHON_LAST] = size;
    reading->words[PYTHON_CURSOR] += sizeof(u64);
    if (start + size - id > PYTHON_ABOVE_PTHREAD || size < PYTHON_STACK_UNIT || size >= start ||
        start >= id)
        return true;
    u64 units = (id - start) / PYTHON_STACK_UNIT;
    reading->stack.thread[1] |= MIN(units, PYTHON_STACK_UNITS) << PYTHON_ID_BITS;
    return reading->sp - start < size ? python_accept(reading, setup) : python_disown(reading);
}

static ALWAYS_INLINE bool python_seek(struct thread_reading *reading, const void *setup)
{
    switch (reading->words[PYTHON_PHASE]) {
    case PYTHON_TRY_HINT:
        return python_try_hint(reading, setup);
    case PYTHON_FIND_STACK:
        return python_find_stack(reading, setup);
    default:
        return python_walk(reading, setup);
    }
}
