/*
 * Catches a stack that was torn while it was read. A frame that has returned stays in memory, so
 * it may be found under a caller that has moved on. But a caller's pc is just past its call, whose
 * last operand, or last but a block, leads to a cache of the method that it calls.
 */
#pragma once

#include "runtime/ruby/ruby_objects.h"

#define RUBY_DEFINITION_TYPE_MASK 15

enum ruby_definition_type {
    RUBY_DEFINED_IN_RUBY,
    RUBY_DEFINED_IN_C,
};

enum ruby_frame_flags {
    RUBY_IS_C = RAW_OWN_FLAG,
    RUBY_IS_METHOD = RAW_OWN_FLAG << 1, /* in Ruby */
    RUBY_IS_BLOCK = RAW_OWN_FLAG << 2,
    RUBY_IS_COMPILED = RAW_OWN_FLAG << 3,
    RUBY_NAMER_SHIFT = 8, /* above the flags: the iseq that it is named for */
};

/* Of a word that may be any operand. */
static ALWAYS_INLINE u64 ruby_try_load(struct thread_reading *reading, u64 value)
{
    return ruby_is_object(value) && reading_try_fetch(reading, value, RUBY_OBJECT_SIZE)
               ? ruby_type(reading)
               : 0;
}

/* Loads the cache of the call that ends at `pc`, if one does. */
static ALWAYS_INLINE bool ruby_load_call(struct thread_reading *reading,
                                         const struct ruby_setup *setup, u64 pc)
{
    if (!reading_fetch(reading, pc - 2 * sizeof(u64), 2 * sizeof(u64)))
        return false;
    u64 before = reading_u64(reading, 0), call = reading_u64(reading, sizeof(u64));
    if (!call || ruby_try_load(reading, call) == RUBY_ISEQ)
        call = before;
    return ruby_is_object(call) &&
           reading_try_fetch(reading, call, RUBY_CALL_CACHE + sizeof(u64)) &&
           ruby_try_load(reading, reading_u64(reading, RUBY_CALL_CACHE)) ==
               RUBY_INTERNAL(setup->layout.cache_kind);
}

/* Of the method in the loaded cache. 0 if it has none, or one that calls others, as `send` does. */
static ALWAYS_INLINE u64 ruby_cached_id(struct thread_reading *reading)
{
    if (ruby_try_load(reading, reading_u64(reading, RUBY_CACHE_METHOD)) != RUBY_METHOD)
        return 0;
    u64 id = reading_u64(reading, RUBY_METHOD_CALLED_ID);
    return reading_try_fetch(reading, reading_u64(reading, RUBY_METHOD_DEFINITION), 1) &&
                   (reading_u8(reading, 0) & RUBY_DEFINITION_TYPE_MASK) <= RUBY_DEFINED_IN_C
               ? id
               : 0;
}

static ALWAYS_INLINE bool ruby_may_call(struct thread_reading *reading,
                                        const struct ruby_setup *setup,
                                        const struct raw_frame *caller,
                                        const struct raw_frame *callee)
{
    if (callee->flags & RAW_IS_ENTRY ||
        !(callee->flags & (RUBY_IS_C | RUBY_IS_METHOD | RUBY_IS_BLOCK)))
        return true;
    /* Many other instructions call methods too, but they run those in Ruby as entries. */
    if (!ruby_load_call(reading, setup, caller->place))
        return callee->flags & RUBY_IS_C;
    u64 cached = callee->flags & RUBY_IS_BLOCK ? 0 : ruby_cached_id(reading);
    if (!cached || !ruby_load_method(reading, callee->variant))
        return true;
    u64 called = reading_u64(reading, RUBY_METHOD_CALLED_ID);
    return called == cached || ruby_serial(called) == setup->missing_serial;
}

/* Whether the method that is loaded, which the frame's environment named, has the frame's code. */
static ALWAYS_INLINE bool ruby_method_runs(struct thread_reading *reading, u64 iseq)
{
    return reading_fetch(reading, reading_u64(reading, RUBY_METHOD_DEFINITION),
                         RUBY_DEFINITION_ISEQ + sizeof(u64)) &&
           ((reading_u8(reading, 0) & RUBY_DEFINITION_TYPE_MASK) > RUBY_DEFINED_IN_C ||
            reading_u64(reading, RUBY_DEFINITION_ISEQ) == iseq);
}

/* Whether frame `reading->index`, which is in Ruby, belongs with its method and with its callee. */
static ALWAYS_INLINE bool ruby_is_whole(struct thread_reading *reading,
                                        const struct ruby_setup *setup,
                                        const struct raw_frame *frame)
{
    if (frame->flags & RUBY_IS_METHOD &&
        !(ruby_load_method(reading, frame->variant) &&
          ruby_method_runs(reading, frame->flags >> RUBY_NAMER_SHIFT)))
        return false;
    return !reading->index || ruby_may_call(reading, setup, frame, frame - 1);
}
