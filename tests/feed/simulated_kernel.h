/* The kernel's walker as ordinary C, with its maps in ordinary tables and a stack in a buffer. */
#pragma once

#include "../../bpf/walk.h"
#include "unwind/kernel/kernel_tables.h"

struct stored_block {
    struct table_key key;
    bool is_there;
    struct table_block block;
};

struct stored_view {
    u32 key;
    bool is_there;
    struct process_view view;
};

/* The walker's own functions take no context, as the kernel's maps are global. */
static struct {
    TABLE(struct stored_block) blocks;
    TABLE(struct stored_view) views;
    struct table_rule rules[TABLE_RULES];
    size_t most_blocks;
    const u8 *stack;
    u64 stack_start, stack_size;
    struct walk_state state;
} kernel;

static inline bool kernel_put(UNUSED void *context, enum table_part part, const void *key,
                              const void *value)
{
    if (part == PART_RULES) {
        kernel.rules[*(const u32 *)key] = *(const struct table_rule *)value;
    } else if (part == PART_VIEWS) {
        struct stored_view *stored = table_get(&kernel.views, *(const u32 *)key);
        if ((stored->is_there = value))
            stored->view = *(const struct process_view *)value;
    } else {
        struct table_key place = *(const struct table_key *)key;
        if (kernel.blocks.count == kernel.most_blocks && !table_find(&kernel.blocks, place))
            return false;
        struct stored_block *stored = table_get(&kernel.blocks, place);
        if ((stored->is_there = value))
            stored->block = *(const struct table_block *)value;
    }
    return true;
}

static inline struct table_store kernel_start(size_t most_blocks)
{
    memset(&kernel, 0, sizeof(kernel));
    kernel.most_blocks = most_blocks;
    return (struct table_store){.put = kernel_put, .most_blocks = most_blocks};
}

static inline void kernel_stop(void)
{
    table_deinit(&kernel.blocks);
    table_deinit(&kernel.views);
}

/* A window that the copy holds only a part of is filled up with zeros. */
static ALWAYS_INLINE bool walk_read(void *to, u32 size, u64 address)
{
    u64 start = MAX(address, kernel.stack_start);
    u64 end = MIN(address + size, kernel.stack_start + kernel.stack_size);
    memset(to, 0, size);
    if (start < end)
        memcpy((u8 *)to + (start - address), kernel.stack + (start - kernel.stack_start),
               end - start);
    return start < end;
}

static ALWAYS_INLINE const struct table_block *walk_find_block(const struct table_key *key)
{
    const struct stored_block *stored = table_find(&kernel.blocks, *key);
    return stored && stored->is_there ? &stored->block : NULL;
}

static ALWAYS_INLINE const struct table_rule *walk_find_rule(u32 number)
{
    return number < TABLE_RULES ? &kernel.rules[number] : NULL;
}

static inline void kernel_take_sample(const struct arch *arch, u64 mask,
                                      const struct sample *sample)
{
    struct walk_state *state = &kernel.state;
    for (size_t i = 0; mask && i < sample->registers.count; mask &= mask - 1, i++) {
        int bit = __builtin_ctzll(mask);
        u8 number = arch->sample_to_dwarf[bit];
        u64 value = words_at(sample->registers, i);
        if (number != ARCH_NO_REGISTER)
            state->saved[arch->saved.of_sample[bit]] = value;
        state->pc = bit == arch->sample_pc ? value : state->pc;
        state->sp = number == arch->sp ? value : state->sp;
        state->fp = number == arch->fp ? value : state->fp;
        state->link = number == arch->return_address ? value : state->link;
    }
    kernel.stack = sample->stack;
    kernel.stack_start = state->sp;
    kernel.stack_size = sample->stack_size;
}

/* Of the sample that was taken last. Its frames follow the result, which lasts until the next call.
 */
static inline const struct kernel_walk *kernel_walk(const struct arch *arch, u32 pid)
{
    const struct stored_view *stored = table_find(&kernel.views, pid);
    struct walk_arch settings = walk_arch_of(arch);
    if (stored && stored->is_there) {
        struct walk_context walk = {&kernel.state, &stored->view, &settings};
        walk_begin(&walk);
        for (size_t i = 0; i < KERNEL_WALK_FRAMES && walk_step(&walk); i++)
            continue;
        walk_end(&kernel.state);
    } else {
        kernel.state.result = (struct kernel_walk){.outcome = KERNEL_MISSED_PROCESS};
    }
    kernel.state.result.pid = pid;
    return &kernel.state.result;
}
