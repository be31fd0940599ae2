/*
 * Reads CPython's frames, in the kernel or in ferv. See runtime/interpreter/reading.h.
 *
 * Each frame points to its caller's. Which of them one native call of the loop runs is told so:
 *
 *     to 3.10    one each
 *     3.11       the outermost has `is_entry` set
 *     from 3.12  above the outermost is a frame with no function, which lies on the C stack
 *
 * A position counts instructions of two bytes. A function's `address` is its code object, `detail`
 * its table of lines, and `size` the number of its instructions, from 3.11.
 */
#pragma once

#include "runtime/python/python_threads.h"

#define PYTHON_INSTRUCTION 2
#define PYTHON_OWNED_BY_THREAD 0
#define PYTHON_OWNED_BY_LOOP 3
#define PYTHON_OWNED_BY_C 4
#define PYTHON_CHUNK_SIZE (16 * KIB) /* a thread's frames lie end to end in such chunks */
#define PYTHON_CHUNK_HEADER 24
#define PYTHON_HAS_NOT_CALLED RAW_OWN_FLAG
#define PYTHON_GAP_SHIFT 8 /* in a frame's flags */

/* What the last step has met. */
enum python_callee {
    PYTHON_NO_CALLEE,
    PYTHON_CALLED_BY_C,
    PYTHON_RESUMED_INLINE, /* a generator. Any other callee is given by its address. */
};

/* Where a string's characters are. */
struct python_text {
    u64 data, size;
    u8 width;
    bool is_indirect; /* then `data` is where their address is */
};

static ALWAYS_INLINE struct python_text python_text(const struct python_layout *layout, u64 object,
                                                    u32 state, u64 length)
{
    u32 bits = state >> layout->text_kind_shift, width = bits & 7;
    bool is_compact = bits & 8, is_ascii = bits & 16;
    u64 header = is_compact && is_ascii ? layout->at.text_ascii_data : layout->text_compact_data;
    bool is_sound = (width == 1 || width == 2 || width == 4) && length < READING_HUGE_TEXT;
    return (struct python_text){object + header, length * width, is_sound ? (u8)width : 0,
                                !is_compact};
}

static ALWAYS_INLINE bool python_step_object(struct thread_reading *reading,
                                             const struct python_layout *layout)
{
    i32 last = (i32)reading_u32(reading, layout->at.frame_place);
    u64 place = last < 0 ? 0 : (u32)last / (layout->minor < 10 ? PYTHON_INSTRUCTION : 1);
    bool is_running = reading_u8(reading, layout->frame_state) == layout->frame_state_running;
    reading->words[PYTHON_LAST] = PYTHON_CALLED_BY_C;
    /* A frame that has returned still points to its caller, but a generator that has yielded does
     * not. */
    bool has_caller = reading_u64(reading, layout->at.frame_previous);
    return reading_check(reading, is_running || has_caller || !reading->is_moving) &&
           reading_add_frame(reading,
                             (struct raw_frame){reading_u64(reading, layout->at.frame_code), 0,
                                                place, RAW_IS_ENTRY});
}

/*
 * Whether the frame that is loaded can have made the call whose frame follows it. From 3.13 its
 * first call leaves a mark. Before, it saves the top of its stack for as long as a call lasts.
 */
static ALWAYS_INLINE bool python_has_called(const struct thread_reading *reading,
                                            const struct python_layout *layout)
{
    return layout->frame_return ? reading_u16(reading, layout->frame_return) != 0
                                : (i32)reading_u32(reading, layout->frame_stack_top) >= 0;
}

/* How large the frame must be for its callee to lie where it does; or 0 if that says nothing. */
static ALWAYS_INLINE u64 python_gap(u64 frame, u8 owner, u64 callee)
{
    return owner == PYTHON_OWNED_BY_THREAD && callee - frame < PYTHON_CHUNK_SIZE &&
                   callee % (4 * KIB) != PYTHON_CHUNK_HEADER
               ? callee - frame
               : 0;
}

static ALWAYS_INLINE bool python_step_frame(struct thread_reading *reading,
                                            const struct python_layout *layout, u64 frame)
{
    u8 owner = reading_u8(reading, layout->at.frame_owner);
    u64 callee = reading->words[PYTHON_LAST], flags = 0;
    if (owner >= PYTHON_OWNED_BY_LOOP) {
        reading_mark_entry(reading);
        reading->words[PYTHON_LAST] = PYTHON_CALLED_BY_C;
        return reading_check(reading, owner <= PYTHON_OWNED_BY_C);
    }
    u64 code = reading_u64(reading, layout->at.frame_code) & ~PYTHON_REFERENCE_TAGS;
    if (reading->is_moving && callee >= PYTHON_RESUMED_INLINE)
        flags = python_gap(frame, owner, callee) << PYTHON_GAP_SHIFT |
                (python_has_called(reading, layout) ? 0 : PYTHON_HAS_NOT_CALLED);
    bool is_entry = layout->frame_is_entry && reading_u8(reading, layout->frame_is_entry);
    /* A generator that has yielded leads nowhere. */
    if (reading->is_moving && owner != PYTHON_OWNED_BY_THREAD &&
        !reading_check(reading, reading_u64(reading, layout->at.frame_previous)))
        return false;
    reading->words[PYTHON_LAST] = is_entry                          ? PYTHON_CALLED_BY_C
                                  : owner == PYTHON_OWNED_BY_THREAD ? frame
                                                                    : PYTHON_RESUMED_INLINE;
    return reading_add_frame(
        reading,
        (struct raw_frame){
            code, layout->at.frame_copy ? reading_u32(reading, layout->at.frame_copy) : 0,
            reading_u64(reading, layout->at.frame_place), flags | is_entry * RAW_IS_ENTRY});
}

static ALWAYS_INLINE bool python_step(struct thread_reading *reading, const void *own)
{
    const struct python_setup *setup = own;
    const struct python_layout *layout = &setup->layout;
    u64 frame = reading->words[PYTHON_FRAME];
    if (!reading->index || reading->words[PYTHON_LAST] == PYTHON_NO_CALLEE) {
        reading->words[PYTHON_LAST] = PYTHON_NO_CALLEE;
        if (frame && layout->thread_root_cframe)
            frame = reading_word(reading, frame + layout->cframe_frame);
    }
    if (!frame || !reading_visit(reading, frame) ||
        !python_load(reading, frame, setup->frame_size) ||
        !(layout->frame_state ? python_step_object(reading, layout)
                              : python_step_frame(reading, layout, frame)))
        return false;
    reading->words[PYTHON_FRAME] = reading_u64(reading, layout->at.frame_previous);
    if (reading->words[PYTHON_FRAME])
        return true;
    bool is_root = reading->words[PYTHON_LAST] == PYTHON_CALLED_BY_C;
    reading->words[PYTHON_FRAME] = reading->words[PYTHON_OUTER_FRAME];
    reading->words[PYTHON_OUTER_FRAME] = 0;
    reading->words[PYTHON_LAST] = PYTHON_NO_CALLEE;
    return reading_check(reading, is_root) && reading->words[PYTHON_FRAME];
}

static ALWAYS_INLINE u16 python_add_text(struct thread_reading *reading,
                                         const struct python_layout *layout, u64 object)
{
    u16 known = reading_known_text(reading, object);
    if (known || !python_load(reading, object, layout->at.text_ascii_data))
        return known;
    struct python_text text =
        python_text(layout, object, reading_u32(reading, layout->at.text_state),
                    reading_u64(reading, layout->at.text_length));
    if (!reading_check(reading, text.width))
        return 0;
    return reading_add_text(reading, object,
                            text.is_indirect ? reading_word(reading, text.data) : text.data,
                            text.size, text.width);
}

static ALWAYS_INLINE void python_describe(struct thread_reading *reading, const void *own,
                                          const struct raw_frame *frame,
                                          struct read_function *function)
{
    const struct python_setup *setup = own;
    const struct python_layout *layout = &setup->layout;
    if (!python_load(reading, frame->function, setup->code_size) ||
        !reading_check(reading, reading_u64(reading, layout->at.object_type) == setup->code_type))
        return;
    if (layout->code_first_traceable) {
        function->size = reading_u32(reading, layout->at.object_size);
        /* The interpreter's own code, such as that which checks what __init__() returns. */
        if (reading_u32(reading, layout->code_first_traceable) >= function->size)
            return;
    }
    function->address = frame->function;
    function->detail = reading_u64(reading, layout->at.code_lines);
    function->first_line = reading_u32(reading, layout->at.code_first_line);
    u64 file = reading_u64(reading, layout->at.code_file);
    function->name = python_add_text(reading, layout, reading_u64(reading, layout->at.code_name));
    function->file = python_add_text(reading, layout, file);
}

/* In a free-threaded build, each thread but one runs a copy of the instructions. */
static ALWAYS_INLINE u64 python_instructions(struct thread_reading *reading,
                                             const struct python_layout *layout,
                                             const struct raw_frame *frame)
{
    if (!frame->variant)
        return frame->function + layout->at.code_instructions;
    u64 copies = reading_word(reading, frame->function + layout->at.code_copies);
    return reading_word(reading,
                        copies + layout->code_copies_entries + frame->variant * sizeof(u64));
}

/* A frame that has returned stays in memory, and points to whichever has taken its caller's place.
 */
static ALWAYS_INLINE bool python_fits_callee(struct thread_reading *reading,
                                             const struct python_layout *layout,
                                             const struct raw_frame *frame)
{
    u64 gap = frame->flags >> PYTHON_GAP_SHIFT;
    if (frame->flags & PYTHON_HAS_NOT_CALLED || !gap)
        return !(frame->flags & PYTHON_HAS_NOT_CALLED);
    u64 slots = (u32)reading_word(reading, frame->function + layout->code_locals) +
                (u32)reading_word(reading, frame->function + layout->code_stack);
    return gap == layout->at.frame_locals + slots * sizeof(u64);
}

static ALWAYS_INLINE u32 python_locate(struct thread_reading *reading, const void *own,
                                       const struct raw_frame *frame,
                                       const struct read_function *function)
{
    const struct python_layout *layout = &((const struct python_setup *)own)->layout;
    if (!layout->at.code_instructions || !function->name)
        return (u32)frame->place;
    reading_check(reading, !reading->is_moving || python_fits_callee(reading, layout, frame));
    u64 offset = frame->place - python_instructions(reading, layout, frame);
    if (offset / PYTHON_INSTRUCTION < function->size)
        return (u32)(offset / PYTHON_INSTRUCTION);
    /* A frame that has not begun points just before its code, and a leaf may be half made. */
    reading_check(reading,
                  offset + PYTHON_INSTRUCTION == 0 || (!reading->index && !reading->is_moving));
    return 0;
}
