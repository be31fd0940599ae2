/* The registers of one frame during a walk, and the memory that they are recovered from. */
#pragma once

#include "arch/arch.h"

/* The memory reader: how the unwinder reaches a process that is still running. */
struct live_memory {
    struct code_reader reader;
    /* How long ago the sample was taken. NULL if its thread has held still since. */
    u64 (*lag)(void *context);
    bool is_only_for_guide;    /* then the stack is not read past its copy */
    struct frame_guide *guide; /* see walk_state.h; may be NULL */
};

#define LIVE_BLOCK_SIZE (32 * KIB)
#define SMALLEST_PAGE (4 * KIB)

/* The sample's copy of the stack, and past it the live process. */
struct stack_memory {
    const u8 *copy;
    u64 copy_start, copy_size;
    bool ends_at_page;              /* see copy_ends_at_page() */
    const struct live_memory *live; /* may be NULL */
    u64 block_start, block_size;
    u32 live_words; /* how many came from the process */
    bool ran_out;   /* a word was wanted that neither had */
    u64 lag;        /* at the last read of the process */
    u64 touched;    /* the pages of the stack up to here are in memory */
    u8 block[LIVE_BLOCK_SIZE];
};

/* Whether it ends at a page that was not in memory, or at the stack's top. */
bool copy_ends_at_page(const struct arch *arch, u64 start, u64 size);

/* `live` may be NULL. */
void stack_memory_init(struct stack_memory *memory, const struct arch *arch, const u8 *copy,
                       u64 start, u64 size, const struct live_memory *live);
/* With no `live`, it may have a few more bytes from elsewhere. */
void stack_memory_add(struct stack_memory *memory, u64 address, const void *bytes, size_t size);
bool stack_memory_has_copy(const struct stack_memory *memory, u64 address);
bool stack_memory_read(struct stack_memory *memory, u64 address, u64 *word);

/*
 * A saved register is read only if a later frame needs it: until then its bit is set in `saved`
 * and its value is its address.
 */
struct frame {
    u64 pc;
    bool interrupted; /* `pc` is the next instruction, not a return address */
    u64 known, saved;
    u64 values[ARCH_REGISTERS];
};

static inline void frame_set(struct frame *frame, unsigned number, u64 value)
{
    frame->values[number] = value;
    frame->known |= BIT(number);
    frame->saved &= ~BIT(number);
}

static inline void frame_set_saved(struct frame *frame, unsigned number, u64 address)
{
    frame->values[number] = address;
    frame->known |= BIT(number);
    frame->saved |= BIT(number);
}

static inline bool frame_get(const struct frame *frame, struct stack_memory *memory, u64 number,
                             u64 *value)
{
    if (number >= ARCH_REGISTERS || !(frame->known & BIT(number)))
        return false;
    *value = frame->values[number];
    return !(frame->saved & BIT(number)) || stack_memory_read(memory, *value, value);
}

/* An address inside the instruction that the frame is running. */
static inline u64 frame_address(const struct frame *frame)
{
    return frame->pc - !frame->interrupted;
}
