/*
 * Tells whether a PHP frame belongs to its caller. A thread that runs on while it is read leaves
 * the frames of finished calls behind, and those still point to their callers' places, which by
 * then have other tenants.
 */
#pragma once

#include "runtime/interpreter/reading.h"
#include "runtime/php/php_layout.h"

/* What a frame's callee says of it. It is kept in the raw frame's flags. */
enum php_link_flags {
    PHP_IS_CALLING = RAW_OWN_FLAG, /* the VM itself has pushed the callee */
    PHP_CALLS_BUILTIN = RAW_OWN_FLAG << 1,
    PHP_IS_RESUMING = RAW_OWN_FLAG << 2, /* a generator */
    PHP_IS_DELEGATING = RAW_OWN_FLAG << 3,
};

#define PHP_RESULT_SHIFT 16   /* 16 bits of the slot that takes the callee's result */
#define PHP_DISTANCE_SHIFT 32 /* how far on the next frame of the VM's stack lies */

/* The frame that was listed last. */
struct php_callee {
    u64 address;
    u64 result;   /* where it will return its value, or 0 */
    u64 on_stack; /* its address; or a generator's callee's, as that frame is on the heap */
    u64 flags;    /* for its caller */
};

/* Of the fetched frame. One that is being built a little farther on writes a pointer here. */
static ALWAYS_INLINE bool php_has_sound_header(const struct thread_reading *reading)
{
    u16 type_of_this = reading_u16(reading, PHP_FRAME_INFO);
    return !type_of_this || type_of_this == PHP_CALL_HAS_THIS;
}

/* The frame is fetched. */
static ALWAYS_INLINE void php_callee_note(struct php_callee *callee,
                                          const struct thread_reading *reading, u64 address)
{
    u32 info = reading_u32(reading, PHP_FRAME_INFO);
    callee->address = address;
    callee->result = reading_u64(reading, PHP_FRAME_RESULT);
    if (info & PHP_CALL_GENERATOR) {
        callee->flags = PHP_IS_RESUMING;
    } else {
        callee->flags = info & PHP_CALL_TOP ? 0 : PHP_IS_CALLING;
        callee->on_stack = address;
    }
}

static ALWAYS_INLINE u64 php_link(const struct php_callee *callee, u64 caller)
{
    u64 slot = callee->result ? (u16)((callee->result - caller) / PHP_SLOT_SIZE) : 0;
    return callee->flags | slot << PHP_RESULT_SHIFT |
           MIN(callee->on_stack - caller, UINT32_MAX) << PHP_DISTANCE_SHIFT;
}

static ALWAYS_INLINE bool php_is_frameless(u8 code)
{
    return code >= PHP_FRAMELESS_FIRST && code <= PHP_FRAMELESS_LAST;
}

static ALWAYS_INLINE bool php_may_call_builtin(u8 code)
{
    return code == PHP_DO_ICALL || code == PHP_DO_FCALL || code == PHP_DO_FCALL_BY_NAME;
}

static ALWAYS_INLINE bool php_is_call(u8 code)
{
    return php_may_call_builtin(code) || code == PHP_DO_UCALL;
}

/* From 8.4, reading a property may push its hook's frame. */
static ALWAYS_INLINE bool php_may_call_script(u8 code)
{
    return (php_is_call(code) && code != PHP_DO_ICALL) || code == PHP_INCLUDE_OR_EVAL ||
           code == PHP_FETCH_OBJ_R;
}

static ALWAYS_INLINE u16 php_result_slot(struct thread_reading *reading, u64 op)
{
    if (!reading_fetch(reading, op, PHP_OP_SIZE) || !reading_u8(reading, PHP_OP_RESULT_TYPE))
        return 0;
    return (u16)(reading_u32(reading, PHP_OP_RESULT) / PHP_SLOT_SIZE);
}

/* For a script's frame with so many slots, which is at `op`. */
static ALWAYS_INLINE bool php_link_holds(struct thread_reading *reading, u64 link, u64 slots,
                                         u64 op, u8 code)
{
    if (link >> PHP_DISTANCE_SHIFT < PHP_FRAME_SIZE + slots * PHP_SLOT_SIZE)
        return false;
    /* This also refuses the `finally` of a generator that a returning function drops. */
    if (link & PHP_IS_RESUMING)
        return !php_is_call(code);
    if (!(link & PHP_IS_CALLING))
        return true;
    /* An observer gives a frameless call a frame. */
    if (link & PHP_CALLS_BUILTIN)
        return php_may_call_builtin(code) || php_is_frameless(code);
    return php_may_call_script(code) &&
           (u16)(link >> PHP_RESULT_SHIFT) == php_result_slot(reading, op);
}
