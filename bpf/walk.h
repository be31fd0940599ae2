/*
 * Walks a user stack by the tables of unwind/kernel/. It compiles for the kernel, and as ordinary C
 * for the tests: whoever includes it defines the three functions that are only declared here.
 *
 * It never guesses, and either reaches a root or gives up. All that lasts from one step to the next
 * is in `struct walk_state`, of which the verifier remembers nothing: so it checks one step, and
 * not each of thousands. In return every index must be seen to be in range where it is used.
 */
#pragma once

#include "unwind/kernel/table_format.h"
#include "walk_state.h"

struct walk_context {
    struct walk_state *state;
    const struct process_view *view;
    const volatile struct walk_arch *arch;
};

static ALWAYS_INLINE bool walk_read(void *to, u32 size, u64 address);
static ALWAYS_INLINE const struct table_block *walk_find_block(const struct table_key *key);
static ALWAYS_INLINE const struct table_rule *walk_find_rule(u32 number);

/* `step` if `left` is at most `right`, else 0. Both are below 2^63. */
static ALWAYS_INLINE u64 step_if_at_most(u64 step, u64 left, u64 right)
{
    u64 is_at_most = ~(right - left) >> 63;
    WALK_OPAQUE(is_at_most);
    step *= is_at_most;
    WALK_OPAQUE(step);
    return step;
}

/* The index of the last of `count` sorted keys that is at most `wanted`, or 0; with no branch. */
#define WALK_SEARCH(array, key, count, half, wanted)                                               \
    ({                                                                                             \
        u64 found = step_if_at_most((count) - (half), (array)[(count) - (half)] key, wanted);      \
        for (u64 step = (half) / 2; step; step /= 2)                                               \
            found += step_if_at_most(step, (array)[found + step] key, wanted);                     \
        found;                                                                                     \
    })

static ALWAYS_INLINE u32 look_up_rule(const struct process_view *view, u64 address)
{
    const struct view_mapping *mapping =
        &view->mappings[WALK_SEARCH(view->mappings, .start, VIEW_MAPPINGS, 64, address)];
    if (address < mapping->start || address >= mapping->end)
        return 0;
    u64 offset = address - mapping->bias, in_span = offset % TABLE_SPAN_SIZE;
    struct table_key key = {mapping->module, (u32)(offset / TABLE_SPAN_SIZE * TABLE_SPAN_BLOCKS)};
    const struct table_block *block = walk_find_block(&key);
    if (!block)
        return mapping->default_rule;
    for (int more = TABLE_SPAN_BLOCKS - 1; more && block && in_span >= block->end; more--) {
        key.place++;
        block = walk_find_block(&key);
    }
    if (!block || in_span >= block->end || in_span < block->starts[0])
        return 0;
    return block->rules[WALK_SEARCH(block->starts, , TABLE_BLOCK_ROWS, 128, in_span)];
}

/* A look-up misses the CPU's cache half a dozen times, and most frames were in the last stack. */
static ALWAYS_INLINE u32 rule_at(const struct walk_context *walk, u64 address)
{
    struct cached_rule *cached = &walk->state->cache[(address ^ address >> 10) % WALK_CACHE_SIZE];
    u32 generation = walk->state->result.generation;
    if (cached->address != address || cached->generation != generation || !cached->rule)
        *cached = (struct cached_rule){address, generation, look_up_rule(walk->view, address)};
    return cached->rule;
}

static ALWAYS_INLINE bool read_word(struct walk_state *state, u64 address, u64 *word)
{
    u64 start = address & ~(u64)(WALK_WINDOW - 1);
    if (address % WALK_WORD ||
        (start != state->window_start && !walk_read(state->window, WALK_WINDOW, start)))
        return false;
    state->window_start = start;
    *word = state->window[address % WALK_WINDOW / WALK_WORD];
    return true;
}

static ALWAYS_INLINE bool read_fp(struct walk_state *state)
{
    u64 slot = state->fp_slot;
    state->fp_slot = 0;
    return !slot || read_word(state, slot, &state->fp);
}

static ALWAYS_INLINE bool find_cfa(struct walk_state *state, const struct table_rule *rule,
                                   u64 *cfa)
{
    if ((rule->base == TABLE_BASE_FP || (rule->flags & TABLE_FP_FROM_FP)) && !read_fp(state))
        return false;
    if (rule->base == TABLE_BASE_SP)
        *cfa = state->sp;
    else if (rule->base == TABLE_BASE_FP)
        *cfa = state->fp;
    else if (state->count <= 2) /* ferv checks the second, whose callee may have changed it */
        *cfa = state->saved[rule->base % WALK_SAVED_WORDS];
    else
        return false;
    if ((rule->flags & TABLE_LOADS_BASE) &&
        !read_word(state, *cfa + (u64)(i64)rule->base_slot, cfa))
        return false;
    *cfa += (u64)(i64)rule->cfa_offset;
    return true;
}

/* In an epilogue, the tables still list the registers that have been popped. */
static ALWAYS_INLINE u64 slot_of(const struct walk_state *state, const struct table_rule *rule,
                                 u64 cfa, i32 offset)
{
    u64 slot = cfa + (u64)(i64)offset;
    return !offset || (state->is_interrupted && rule->base == TABLE_BASE_SP && slot < state->sp)
               ? 0
               : slot;
}

static ALWAYS_INLINE void note_global_slot(struct walk_state *state, u64 slot)
{
    u64 count = state->global_count;
    WALK_OPAQUE(count);
    if (slot && count < WALK_GLOBAL_SLOTS) {
        state->global_slots[count] = slot;
        state->global_count++;
    }
}

static ALWAYS_INLINE bool leave_by_offsets(const struct walk_context *walk,
                                           const struct table_rule *rule)
{
    struct walk_state *state = walk->state;
    bool has_link = walk->arch->has_link_register && state->is_interrupted;
    u64 cfa;
    if (!find_cfa(state, rule, &cfa) ||
        (cfa + has_link <= state->sp && !(rule->flags & TABLE_CHANGES_STACK)))
        return false;
    u64 slot = slot_of(state, rule, cfa, rule->return_at);
    if (slot ? !read_word(state, slot, &state->link) : !has_link)
        return false;
    slot = rule->flags & TABLE_FP_FROM_FP ? state->fp + (u64)(i64)rule->fp_at
                                          : slot_of(state, rule, cfa, rule->fp_at);
    if (slot)
        state->fp_slot = slot;
    note_global_slot(state, slot_of(state, rule, cfa, rule->global_at));
    state->pc = state->link & walk->arch->pointer_mask;
    state->sp = cfa;
    state->is_interrupted = false;
    return true;
}

static ALWAYS_INLINE bool leave_signal(const struct walk_context *walk)
{
    struct walk_state *state = walk->state;
    u64 sp = state->sp;
    state->fp_slot = sp + walk->arch->signal_fp;
    state->is_interrupted = true;
    return walk_read(&state->pc, WALK_WORD, sp + walk->arch->signal_pc) &&
           walk_read(&state->sp, WALK_WORD, sp + walk->arch->signal_sp) &&
           walk_read(&state->link, WALK_WORD, sp + walk->arch->signal_link);
}

/* Only ferv can read the leaf's code, and tell whether it has a caller that this step misses. */
static ALWAYS_INLINE bool keep_top(struct walk_state *state)
{
    state->top_start = state->sp;
    state->result.has_top = true;
    state->result.top_size = (u16)MIN(state->fp - state->sp, KERNEL_WALK_TOP_SIZE);
    return walk_read(&state->result.callers_fp, WALK_WORD, state->fp);
}

static ALWAYS_INLINE bool leave_frame(const struct walk_context *walk, u64 address)
{
    struct walk_state *state = walk->state;
    u64 number = rule_at(walk, address), count = state->count;
    const struct table_rule *rule = walk_find_rule((u32)number);
    WALK_OPAQUE(count);
    if (!rule || count >= KERNEL_WALK_FRAMES)
        return false;
    bool is_planted = rule->flags & TABLE_IS_PLANTED;
    state->frames[count] = (address + is_planted) | number << KERNEL_WALK_RULE_SHIFT;
    state->count++;
    /* Below a signal, the top of the stack is not at hand. */
    if (state->is_interrupted &&
        ((rule->flags & (TABLE_IS_PLANTED | TABLE_CHANGES_STACK)) ||
         ((rule->flags & TABLE_ASSUMES_FP) && (count || !keep_top(state)))))
        return false;
    state->is_at_root = rule->kind == TABLE_RULE_ROOT;
    return rule->kind == TABLE_RULE_OFFSETS ? leave_by_offsets(walk, rule)
                                            : rule->kind == TABLE_RULE_SIGNAL && leave_signal(walk);
}

/* The caller has set `pc`, `sp`, `fp`, `link` and `saved`. */
static ALWAYS_INLINE void walk_begin(const struct walk_context *walk)
{
    struct walk_state *state = walk->state;
    state->result = (struct kernel_walk){.generation = (u32)walk->view->generation,
                                         .outcome = KERNEL_WALKED_TOO_DEEP};
    state->fp_slot = state->count = state->global_count = 0;
    state->is_interrupted = true;
    state->is_at_root = false;
    state->window_start = WALK_NO_WINDOW;
}

/* Adds a frame, and returns whether there is another. Call it up to KERNEL_WALK_FRAMES times. */
static ALWAYS_INLINE bool walk_step(const struct walk_context *walk)
{
    struct walk_state *state = walk->state;
    u64 address = state->pc - !state->is_interrupted;
    u8 miss = state->is_interrupted ? KERNEL_MISSED_LEAF : KERNEL_MISSED_CALLER;
    if (leave_frame(walk, address))
        return true;
    state->result.outcome = state->is_at_root ? KERNEL_WALKED : miss;
    if (!state->is_at_root)
        state->result.missed_address = address;
    return false;
}

/* Returns the size of `result` with what follows it. */
static ALWAYS_INLINE u32 walk_end(struct walk_state *state)
{
    u64 count = state->count, top_size = state->result.top_size;
    WALK_OPAQUE(count);
    WALK_OPAQUE(top_size);
    if (state->result.outcome <= KERNEL_WALKED_TOO_DEEP && count <= KERNEL_WALK_FRAMES &&
        top_size <= KERNEL_WALK_TOP_SIZE &&
        (!top_size || walk_read(&state->frames[count], (u32)top_size, state->top_start))) {
        state->result.frames = (u16)count;
        return (u32)(sizeof(state->result) + count * WALK_WORD + top_size);
    }
    if (state->result.outcome <= KERNEL_WALKED_TOO_DEEP)
        state->result = (struct kernel_walk){.outcome = KERNEL_MISSED_LEAF};
    state->result.top_size = 0;
    return sizeof(state->result);
}
