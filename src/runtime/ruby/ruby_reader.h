/*
 * Reads Ruby's frames, in the kernel or in ferv. See runtime/interpreter/reading.h.
 *
 * A fiber's control frames are an array that grows down. Each has an iseq, which is its code, and
 * points into an environment, which says what sort of frame it is:
 *
 *     frame: | pc | sp | iseq | self | ep | ...
 *                                       v
 *          | method | outer ep | flags |
 *
 * A block's method is in the outermost of its environments. A position is the number of words of
 * code before the pc.
 */
#pragma once

#include "runtime/ruby/ruby_calls.h"
#include "runtime/ruby/ruby_threads.h"

#define RUBY_SORT_MASK 0x7fff0001
#define RUBY_IS_OUTERMOST 0x2
#define RUBY_FINISHES_LOOP 0x20
#define RUBY_NESTING_SEARCH 16
#define RUBY_INTERNAL_PATH 0x616e7265746e693c /* "<interna" */

enum ruby_sort {
    RUBY_SORT_METHOD = 0x11110001,
    RUBY_SORT_BLOCK = 0x22220001,
    RUBY_SORT_CLASS = 0x33330001,
    RUBY_SORT_TOP = 0x44440001,
    RUBY_SORT_C = 0x55550001,
    RUBY_SORT_C_BLOCK = 0x66660001,
    RUBY_SORT_EVAL = 0x77770001,
    RUBY_SORT_RESCUE = 0x78880001,
    RUBY_SORT_DUMMY = 0x79990001,
};

struct ruby_environment {
    u64 method, outer, flags;
};

struct ruby_frame {
    u64 pc, iseq;
    bool is_compiled;
    struct ruby_environment environment;
};

static ALWAYS_INLINE bool ruby_read_environment(UNUSED struct thread_reading *reading, u64 ep,
                                                struct ruby_environment *environment)
{
    return reading_memory_read(reading->memory, environment, sizeof(*environment),
                               ep - offsetof(struct ruby_environment, flags));
}

/* Loads as many frames at a time as there is room for, and gives the offset of the next. */
static ALWAYS_INLINE u64 ruby_load_frames(struct thread_reading *reading, u64 frame_size)
{
    u64 *words = reading->words, at = words[RUBY_AT_FRAME];
    if (at + frame_size > words[RUBY_LOADED_END]) {
        words[RUBY_LOADED_START] = at;
        words[RUBY_LOADED_END] = MIN(at + READING_OBJECT_SIZE, words[RUBY_FRAMES_END]);
        reading_fetch(reading, at, words[RUBY_LOADED_END] - at);
    }
    words[RUBY_AT_FRAME] += frame_size;
    return at - words[RUBY_LOADED_START];
}

static ALWAYS_INLINE void ruby_read_frame(struct thread_reading *reading,
                                          const struct ruby_layout *layout,
                                          struct ruby_frame *frame)
{
    u64 at = ruby_load_frames(reading, layout->frame_size);
    frame->pc = reading_u64(reading, at + RUBY_FRAME_PC);
    frame->iseq = reading_u64(reading, at + RUBY_FRAME_ISEQ);
    frame->is_compiled = layout->frame_jit && reading_u64(reading, at + layout->frame_jit);
    if (!ruby_read_environment(reading, reading_u64(reading, at + RUBY_FRAME_ENVIRONMENT),
                               &frame->environment))
        frame->environment.flags = 0;
}

static ALWAYS_INLINE u64 ruby_outermost_method(struct thread_reading *reading,
                                               struct ruby_environment *environment)
{
    for (int i = 0; i < RUBY_NESTING_SEARCH; i++) {
        if (environment->flags & RUBY_IS_OUTERMOST)
            return environment->method;
        if (!ruby_read_environment(reading, environment->outer & ~(u64)3, environment))
            return reading_fail(reading, READ_UNREADABLE);
    }
    return 0;
}

/* A rescue or ensure clause has a frame of its own. It lends its line to the one that it is in. */
static ALWAYS_INLINE bool ruby_add_script_frame(struct thread_reading *reading,
                                                struct ruby_frame *frame, u64 flags)
{
    u64 *words = reading->words;
    struct raw_frame raw = {frame->iseq, 0, frame->pc, flags | frame->iseq << RUBY_NAMER_SHIFT};
    if (frame->environment.flags & RUBY_FINISHES_LOOP)
        raw.flags |= RAW_IS_ENTRY;
    if (frame->is_compiled)
        raw.flags |= RUBY_IS_COMPILED;
    if (words[RUBY_RESCUE_ISEQ]) {
        raw.function = words[RUBY_RESCUE_ISEQ];
        raw.place = words[RUBY_RESCUE_PC];
        words[RUBY_RESCUE_ISEQ] = 0;
    }
    raw.variant = ruby_outermost_method(reading, &frame->environment);
    return reading_add_frame(reading, raw);
}

static ALWAYS_INLINE bool ruby_step(struct thread_reading *reading, const void *own)
{
    const struct ruby_setup *setup = own;
    u64 *words = reading->words, flags = 0;
    if (words[RUBY_AT_FRAME] >= words[RUBY_FRAMES_END])
        return false;
    struct ruby_frame frame;
    ruby_read_frame(reading, &setup->layout, &frame);
    u64 method = frame.environment.method;
    switch (frame.environment.flags & RUBY_SORT_MASK) {
    case RUBY_SORT_C:
        return reading_add_frame(reading, (struct raw_frame){method, method, 0, RUBY_IS_C});
    case RUBY_SORT_RESCUE:
        if (!words[RUBY_RESCUE_ISEQ]) {
            words[RUBY_RESCUE_ISEQ] = frame.iseq;
            words[RUBY_RESCUE_PC] = frame.pc;
        }
        return true;
    case RUBY_SORT_C_BLOCK:
    case RUBY_SORT_DUMMY:
        return true;
    case RUBY_SORT_TOP:
        /* That of a C extension which is being loaded has no code, and no loop runs it. */
        if (!frame.pc)
            return true;
        break;
    case RUBY_SORT_METHOD:
        flags = RUBY_IS_METHOD;
        break;
    case RUBY_SORT_BLOCK:
        flags = RUBY_IS_BLOCK;
        break;
    case RUBY_SORT_CLASS:
    case RUBY_SORT_EVAL:
        break;
    default: /* The leaf may be half made. */
        return reading_check(reading, !reading->index && !reading->is_moving);
    }
    return ruby_add_script_frame(reading, &frame, flags);
}

/* Returns its body. */
static ALWAYS_INLINE u64 ruby_load_body(struct thread_reading *reading, u64 iseq)
{
    if (!ruby_expect(reading, iseq, RUBY_ISEQ))
        return 0;
    u64 body = reading_u64(reading, RUBY_ISEQ_BODY);
    return reading_fetch(reading, body, RUBY_BODY_FIRST_LINE + sizeof(u64)) ? body : 0;
}

/* It is a string, or an array of the path as it was given and the absolute one, or nil. */
static ALWAYS_INLINE u16 ruby_add_path(struct thread_reading *reading,
                                       const struct ruby_setup *setup, u64 path)
{
    u16 known = reading_known_text(reading, path);
    if (known)
        return known;
    u64 string = path;
    if (ruby_load(reading, path) == RUBY_ARRAY) {
        string = ruby_item(reading, path, 1);
        if (!ruby_is_object(string))
            string = ruby_item(reading, path, 0);
    }
    return ruby_add_string(reading, setup, string, path);
}

/* Ruby has some of its own methods in Ruby, in files such as <internal:array> that are nowhere. */
static ALWAYS_INLINE bool ruby_is_internal(const struct thread_reading *reading, u16 file)
{
    u64 at = (u64)file * READ_UNIT, start;
    READING_OPAQUE(at);
    if (at > READ_STACK_SIZE)
        return false;
    const struct read_text *text = (const void *)(reading->bytes + (at & ~(u64)(READ_UNIT - 1)));
    __builtin_memcpy(&start, text + 1, sizeof(start));
    return text->size > sizeof(start) && start == RUBY_INTERNAL_PATH;
}

/* Returns the string of its name. */
static ALWAYS_INLINE u64 ruby_describe_script(struct thread_reading *reading,
                                              const struct ruby_setup *setup,
                                              const struct raw_frame *frame,
                                              struct read_function *function)
{
    u64 namer = frame->flags >> RUBY_NAMER_SHIFT;
    function->address = ruby_load_body(reading, frame->function);
    function->size = reading_u32(reading, RUBY_BODY_SIZE);
    function->detail = reading_u64(reading, RUBY_BODY_CODE);
    if (namer != frame->function) {
        function->flags = RUBY_IS_CLAUSE;
        ruby_load_body(reading, namer);
    }
    u64 label = reading_u64(reading, RUBY_BODY_LABEL);
    function->first_line =
        ruby_first_line(&setup->layout, reading_u32(reading, RUBY_BODY_FIRST_LINE));
    function->file = ruby_add_path(reading, setup, reading_u64(reading, RUBY_BODY_PATH));
    if (ruby_is_internal(reading, function->file))
        *function = (struct read_function){.item = ITEM_FUNCTION, .flags = READ_IS_BUILTIN};
    return label;
}

static ALWAYS_INLINE void ruby_describe(struct thread_reading *reading, const void *own,
                                        const struct raw_frame *frame,
                                        struct read_function *function)
{
    const struct ruby_setup *setup = own;
    bool has_method = ruby_load_method(reading, frame->variant);
    u64 owner = has_method ? reading_u64(reading, RUBY_METHOD_OWNER) : 0, name = 0;
    if (!(frame->flags & RUBY_IS_C)) {
        name = ruby_describe_script(reading, setup, frame, function);
    } else if (reading_check(reading, has_method)) {
        u64 definition = reading_u64(reading, RUBY_METHOD_DEFINITION);
        function->flags = READ_IS_BUILTIN;
        name = ruby_symbol_string(reading, setup,
                                  reading_word(reading, definition + RUBY_DEFINITION_ID));
    }
    function->name = ruby_add_string(reading, setup, name, name);
    ruby_add_scope(reading, setup, owner, function);
}

static ALWAYS_INLINE u32 ruby_locate(struct thread_reading *reading, UNUSED const void *setup,
                                     const struct raw_frame *frame,
                                     const struct read_function *function)
{
#ifndef __bpf__
    if (reading->is_moving && !(frame->flags & RUBY_IS_C))
        reading_check(reading, ruby_is_whole(reading, setup, frame));
#endif
    /* Compiled code stores its pc only when it calls. */
    if (function->flags & READ_IS_BUILTIN || (!reading->index && frame->flags & RUBY_IS_COMPILED))
        return 0;
    u64 position = (frame->place - function->detail) / sizeof(u64);
    if (position <= function->size)
        return (u32)MAX(position, 1);
    reading_check(reading, !reading->is_moving);
    return 0;
}
