/*
 * Reads PHP's frames, in the kernel or in ferv. See runtime/interpreter/reading.h.
 *
 * The globals point to the innermost frame, and each frame to its caller. Internal functions have
 * frames too. A frame of a script that is marked TOP has a native call of execute_ex to itself.
 *
 * A caller has saved its op. The leaf's is in a register, and saved only before what may throw:
 * in a loop of arithmetic the frame holds an old op, or one of the frame's last tenant.
 */
#pragma once

#include "runtime/php/php_links.h"

/* A thread's stack is taken to be larger than this, so that another's lies farther off. */
#define PHP_STACK_REACH (128 * KIB)
#define PHP_LOWEST_POINTER (64 * KIB)

/* Where a VM has the leaf's op. */
enum php_op_place {
    PHP_OP_HIDDEN, /* wherever the compiler has put it */
    PHP_OP_IN_REGISTER,
    PHP_OP_IN_FRAME,
};

struct php_setup {
    u64 globals;
    u64 frameless; /* where the pointer to the table of such functions is, or 0 */
    u64 code_start, code_end;
    u8 op_place;
    bool is_embedded; /* so any one thread may run it, and not only the first */
    struct php_layout layout;
};

_Static_assert(sizeof(struct php_setup) <= READER_SETUP_WORDS * sizeof(u64), "it must fit");

enum php_word {
    PHP_NEXT,      /* frame */
    PHP_GENERATOR, /* the next of a chain of `yield from` */
    PHP_LOW,       /* the frames from here up to, but without, PHP_HIGH are in the wrong order */
    PHP_HIGH,
    PHP_HAS_LEFT_FIBER,
    PHP_LAST_OP,   /* that was located, */
    PHP_LAST_LINE, /* with its line, and its code in the upper half */
    PHP_CALLEE,    /* and those after it: a `struct php_callee` */
};

_Static_assert(sizeof(struct php_callee) <= (READING_WORDS - PHP_CALLEE) * sizeof(u64), "it fits");

enum php_function_flags {
    PHP_IS_FILE = READ_OWN_FLAG, /* top-level code, whose name is its file's */
    PHP_IS_EVAL = READ_OWN_FLAG << 1,
};

static ALWAYS_INLINE struct php_callee *php_callee_of(struct thread_reading *reading)
{
    return (struct php_callee *)&reading->words[PHP_CALLEE];
}

/* PHP has one set of globals. Its place to jump to on a fatal error is on the owner's stack. */
static ALWAYS_INLINE bool php_owns(const struct thread_reading *reading,
                                   const struct php_setup *setup, u64 bailout)
{
    if (!setup->is_embedded || !bailout)
        return reading->is_first_thread;
    if (reading->is_first_thread)
        return bailout + PHP_STACK_REACH > reading->sp;
    return bailout - reading->sp < PHP_STACK_REACH;
}

static ALWAYS_INLINE bool php_seek(struct thread_reading *reading, const void *own)
{
    const struct php_setup *setup = own;
    u64 frame = setup->layout.frame - setup->layout.bailout;
    if (reading_fetch(reading, setup->globals + setup->layout.bailout, frame + sizeof(u64)) &&
        php_owns(reading, setup, reading_u64(reading, 0)))
        reading->words[PHP_NEXT] = reading_u64(reading, frame);
    return false;
}

static ALWAYS_INLINE bool php_has_op(u64 ops, u32 count, u64 op)
{
    return op - ops < (u64)count * PHP_OP_SIZE && (op - ops) % PHP_OP_SIZE == 0;
}

static ALWAYS_INLINE bool php_is_script(u8 type)
{
    return type == PHP_USER_FUNCTION || type == PHP_EVAL_CODE;
}

/*
 * The function is loaded. The JIT, whose code keeps no op up to date, either hangs its counters on
 * a function or takes over its first op.
 */
static ALWAYS_INLINE bool php_is_compiled(struct thread_reading *reading,
                                          const struct php_setup *setup)
{
    u64 slots = 0, first = reading_u64(reading, setup->layout.ops);
    for (u64 i = 0; i < PHP_FUNCTION_RESERVED_SLOTS; i++)
        slots |= reading_u64(reading, setup->layout.reserved + i * sizeof(u64));
    if (slots >= PHP_LOWEST_POINTER)
        return true;
    if (!(reading_u32(reading, PHP_FUNCTION_FLAGS) & PHP_HAS_TYPE_HINTS))
        first += (u64)reading_u32(reading, PHP_FUNCTION_REQUIRED) * PHP_OP_SIZE;
    u64 handler = reading_word(reading, first + PHP_OP_HANDLER);
    return handler < setup->code_start || handler >= setup->code_end;
}

/* What the VM has called may have put the register aside. Returns 0 if it holds none of the ops. */
static ALWAYS_INLINE u64 php_register_op(struct thread_reading *reading, u64 ops, u32 count)
{
    u64 op = reading->global_register;
    for (u32 i = 0; i < READING_GLOBAL_SLOTS; i++)
        if (i < reading->global_count && !php_has_op(ops, count, op))
            op = reading_word(reading, reading->global_slots[i]);
    return php_has_op(ops, count, op) ? op : 0;
}

/* The op that the leaf is at, or 0. Its function is loaded. */
static ALWAYS_INLINE u64 php_leaf_op(struct thread_reading *reading, const struct php_setup *setup,
                                     u64 saved)
{
    u64 ops = reading_u64(reading, setup->layout.ops);
    u32 count = reading_u32(reading, setup->layout.op_count);
    if (setup->op_place == PHP_OP_HIDDEN || php_is_compiled(reading, setup))
        return 0;
    if (setup->op_place == PHP_OP_IN_REGISTER) {
        u64 op = php_register_op(reading, ops, count);
        /* Without one, the VM is between two frames or deep in a helper, and has saved its op. */
        if (op || reading->is_moving)
            return op;
    }
    return php_has_op(ops, count, saved) ? saved : 0;
}

/* Returns the op's code. */
static ALWAYS_INLINE u8 php_visit_op(struct thread_reading *reading, u64 op)
{
    if (op != reading->words[PHP_LAST_OP]) {
        reading->words[PHP_LAST_OP] = op;
        reading->words[PHP_LAST_LINE] = reading_word(reading, op + PHP_OP_LINE);
    }
    return (u8)(reading->words[PHP_LAST_LINE] >> 8 * (PHP_OP_CODE - PHP_OP_LINE));
}

/* Returns the place of a script's frame that is the innermost. */
static ALWAYS_INLINE u64 php_place_leaf(struct thread_reading *reading,
                                        const struct php_setup *setup,
                                        const struct raw_frame *frame)
{
    u64 size = setup->layout.reserved + PHP_FUNCTION_RESERVED_SLOTS * sizeof(u64);
    u64 op = reading_fetch(reading, frame->function, size)
                 ? php_leaf_op(reading, setup, frame->place)
                 : 0;
    u8 code = op ? php_visit_op(reading, op) : 0;
    /* From 8.4 the VM calls some internal functions, such as preg_replace, without a frame. */
    if (setup->frameless && php_is_frameless(code)) {
        u64 slot = reading_word(reading, setup->frameless) +
                   (u32)reading_word(reading, op + PHP_OP_EXTENDED) * sizeof(u64);
        reading_add_frame(reading, (struct raw_frame){.function = reading_word(reading, slot)});
    }
    /* The sample was most likely in the callee, and tells nothing of the caller's time. */
    return reading->is_moving && php_may_call_builtin(code) ? 0 : op;
}

/*
 * A fiber has a native stack of its own. The loops that ran its resumers are not on it, so those
 * frames join the fiber's outermost ones.
 */
static ALWAYS_INLINE void php_leave_fiber(struct thread_reading *reading)
{
    u64 last = (u64)reading->count - 1;
    READING_OPAQUE(last);
    if (last < READING_FRAMES)
        reading->frames[last].flags &= ~(u64)RAW_IS_ENTRY;
    reading->joint = reading->joint ?: reading->count;
    reading->words[PHP_HAS_LEFT_FIBER] = true;
}

/* For a leaf, and on either side of a native call. Returns whether the frame is one to show. */
static ALWAYS_INLINE bool php_examine(struct thread_reading *reading, const struct php_setup *setup,
                                      struct raw_frame *frame)
{
    bool is_leaf = !reading->index;
    if (!reading_fetch(reading, frame->function, PHP_FUNCTION_SCOPE))
        return false;
    u8 type = reading_u8(reading, PHP_FUNCTION_TYPE);
    if (type == PHP_INTERNAL_FUNCTION) {
        frame->flags &= ~(u64)RAW_IS_ENTRY;
        php_callee_of(reading)->flags |= PHP_CALLS_BUILTIN;
        if (reading_u64(reading, PHP_FUNCTION_NAME))
            return true;
        if (!is_leaf)
            php_leave_fiber(reading);
        return false;
    }
    /* An included file's code is freed before its frame is popped. */
    if (!php_is_script(type))
        return is_leaf && !reading->is_moving ? false : reading_fail(reading, READ_DAMAGED);
    if (reading_u32(reading, PHP_FUNCTION_FLAGS) & PHP_IS_TRAMPOLINE)
        return false;
    if (is_leaf)
        frame->place = php_place_leaf(reading, setup, frame);
    return true;
}

/*
 * Under `yield from` the innermost generator is resumed directly. A placeholder in the outermost
 * stands for all that wait for it, which are linked from the outside in.
 */
static ALWAYS_INLINE bool php_step_generator(struct thread_reading *reading,
                                             const struct php_setup *setup)
{
    u64 generator = reading->words[PHP_GENERATOR];
    if (!reading_visit(reading, generator) ||
        !reading_fetch(reading, generator, setup->layout.generator_inner + sizeof(u64)))
        return false;
    u64 frame = reading_u64(reading, setup->layout.generator_frame);
    reading->words[PHP_GENERATOR] = reading_u64(reading, setup->layout.generator_inner);
    const struct php_callee *callee = php_callee_of(reading);
    bool is_innermost = !reading->words[PHP_GENERATOR];
    if (reading->is_moving && callee->flags & PHP_IS_RESUMING &&
        !reading_check(reading, frame && is_innermost == (frame == callee->address)))
        return false;
    if (is_innermost || !frame)
        return true;
    if (!reading_fetch(reading, frame, PHP_FRAME_FUNCTION + sizeof(u64)))
        return false;
    struct raw_frame raw = {.function = reading_u64(reading, PHP_FRAME_FUNCTION),
                            .place = reading_u64(reading, PHP_FRAME_OP),
                            .flags = PHP_IS_DELEGATING};
    reading->words[PHP_HIGH] += reading_add_frame(reading, raw);
    return true;
}

static ALWAYS_INLINE bool php_step_reverse(struct thread_reading *reading)
{
    u64 low = reading->words[PHP_LOW]++, high = --reading->words[PHP_HIGH];
    READING_OPAQUE(low);
    READING_OPAQUE(high);
    struct raw_frame *first = &reading->frames[low % READING_FRAMES];
    struct raw_frame *last = &reading->frames[high % READING_FRAMES], kept = *first;
    *first = *last;
    *last = kept;
    return true;
}

/* The fetched frame has no function. Only native code makes such, and calls from them. */
static ALWAYS_INLINE bool php_step_placeholder(struct thread_reading *reading, u64 generator)
{
    struct php_callee *callee = php_callee_of(reading);
    if (reading->is_moving && callee->flags & PHP_IS_CALLING)
        return reading_fail(reading, READ_DAMAGED);
    if (reading_u64(reading, PHP_FRAME_THIS) == generator) {
        reading->words[PHP_GENERATOR] = generator;
        reading->words[PHP_LOW] = reading->words[PHP_HIGH] = reading->count;
        callee->flags &= PHP_IS_RESUMING;
    } else {
        callee->flags = 0;
    }
    return true;
}

static ALWAYS_INLINE bool php_step_frame(struct thread_reading *reading,
                                         const struct php_setup *setup)
{
    struct php_callee *callee = php_callee_of(reading);
    u64 address = reading->words[PHP_NEXT];
    if (!reading_visit(reading, address) ||
        !reading_fetch(reading, address, PHP_FRAME_CALLER + sizeof(u64)))
        return false;
    bool is_top = reading_u32(reading, PHP_FRAME_INFO) & PHP_CALL_TOP;
    struct raw_frame frame = {.function = reading_u64(reading, PHP_FRAME_FUNCTION),
                              .place = reading_u64(reading, PHP_FRAME_OP),
                              .flags = php_link(callee, address)};
    reading->words[PHP_NEXT] = reading_u64(reading, PHP_FRAME_CALLER);
    if (!frame.function)
        return php_step_placeholder(reading, address - setup->layout.generator_placeholder);
    if (!reading_check(reading, !reading->is_moving || php_has_sound_header(reading)))
        return false;
    php_callee_note(callee, reading, address);
    if (is_top && !reading->words[PHP_HAS_LEFT_FIBER])
        frame.flags |= RAW_IS_ENTRY;
    bool is_plain = frame.flags & PHP_IS_CALLING && !is_top;
    if (is_plain || php_examine(reading, setup, &frame))
        return reading_add_frame(reading, frame);
    callee->flags = 0;
    return !reading->stack.outcome;
}

static ALWAYS_INLINE bool php_step(struct thread_reading *reading, const void *setup)
{
    if (reading->words[PHP_GENERATOR])
        return php_step_generator(reading, setup);
    if (reading->words[PHP_LOW] + 1 < reading->words[PHP_HIGH])
        return php_step_reverse(reading);
    if (reading->words[PHP_NEXT])
        return php_step_frame(reading, setup);
    if (reading->words[PHP_HAS_LEFT_FIBER])
        reading_mark_entry(reading);
    /* Calls that are being set up are linked only to each other, and none of them is TOP. */
    reading_check(reading, !(php_callee_of(reading)->flags & PHP_IS_CALLING));
    return false;
}

/* `key` is the object by which the text is found again. */
static ALWAYS_INLINE u16 php_add_string(struct thread_reading *reading, u64 key, u64 string)
{
    if (!reading_fetch(reading, string, PHP_STRING_TEXT) ||
        !reading_check(reading,
                       (reading_u32(reading, PHP_STRING_TYPE) & PHP_TYPE_MASK) == PHP_TYPE_STRING))
        return 0;
    return reading_add_text(reading, key, string + PHP_STRING_TEXT,
                            reading_u64(reading, PHP_STRING_LENGTH), 0);
}

static ALWAYS_INLINE u16 php_text(struct thread_reading *reading, u64 string)
{
    return reading_known_text(reading, string) ?: php_add_string(reading, string, string);
}

static ALWAYS_INLINE u16 php_class_text(struct thread_reading *reading, u64 scope)
{
    return reading_known_text(reading, scope)
               ?: php_add_string(reading, scope, reading_word(reading, scope + PHP_CLASS_NAME));
}

/* A script's `address` and `size` are its ops', and `detail` is how many slots its frame has. */
static ALWAYS_INLINE void php_describe(struct thread_reading *reading, const void *own,
                                       const struct raw_frame *frame,
                                       struct read_function *function)
{
    const struct php_layout *layout = &((const struct php_setup *)own)->layout;
    u64 size = layout->first_line + sizeof(u64);
    /* An internal function is the smaller, and may be the last thing in its mapping. */
    if (!reading_try_fetch(reading, frame->function, size) &&
        !(reading_fetch(reading, frame->function, PHP_FUNCTION_SCOPE + sizeof(u64)) &&
          reading_check(reading, reading_u8(reading, PHP_FUNCTION_TYPE) == PHP_INTERNAL_FUNCTION)))
        return;
    u8 type = reading_u8(reading, PHP_FUNCTION_TYPE);
    u64 name = reading_u64(reading, PHP_FUNCTION_NAME);
    u64 scope = reading_u64(reading, PHP_FUNCTION_SCOPE);
    if (type == PHP_INTERNAL_FUNCTION) {
        function->flags = READ_IS_BUILTIN;
    } else if (reading_check(reading, php_is_script(type))) {
        function->address = reading_u64(reading, layout->ops);
        function->size = reading_u32(reading, layout->op_count);
        function->detail = (u64)reading_u32(reading, layout->variable_count) +
                           reading_u32(reading, layout->temporary_count);
        function->first_line = reading_u32(reading, layout->first_line);
        function->file = php_text(reading, reading_u64(reading, layout->file));
    }
    if (!name) {
        function->name = function->file;
        function->flags |= type == PHP_EVAL_CODE ? PHP_IS_EVAL : PHP_IS_FILE;
        return;
    }
    function->name = php_text(reading, name);
    if (scope)
        function->scope = php_class_text(reading, scope);
}

static ALWAYS_INLINE u32 php_locate(struct thread_reading *reading, UNUSED const void *setup,
                                    const struct raw_frame *frame,
                                    const struct read_function *function)
{
    bool must_be_in_call = reading->is_moving && frame->flags & PHP_IS_CALLING;
    u64 op = frame->place;
    if (function->flags & READ_IS_BUILTIN) {
        reading_check(reading, !must_be_in_call);
        return 0;
    }
    if (!php_has_op(function->address, function->size, op)) {
        /* A frame that is being unwound is at an op of no function, and may run destructors. */
        if (reading->is_moving && op)
            reading_check(reading,
                          !must_be_in_call && php_visit_op(reading, op) == PHP_HANDLE_EXCEPTION);
        return 0;
    }
    u8 code = php_visit_op(reading, op);
    if (frame->flags & PHP_IS_DELEGATING) {
        if (code != PHP_YIELD_FROM)
            reading_check(reading, php_visit_op(reading, op - PHP_OP_SIZE) == PHP_YIELD_FROM ||
                                       !reading->is_moving);
    } else if (reading->is_moving) {
        reading_check(reading, php_link_holds(reading, frame->flags, function->detail, op, code));
    }
    return (u32)reading->words[PHP_LAST_LINE];
}
