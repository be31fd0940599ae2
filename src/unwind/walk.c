#include "unwind/walk.h"

#include "binary/elf/image.h"
#include "unwind/expression.h"

#define WORD 8
#define GO_FRAME_SEARCH (2 * KIB)
#define FRAME_SEARCH (128 * KIB)
#define SPARE_SEARCH (4 * KIB)
#define PREFETCHED_STACK (2 * KIB)
#define CACHE_LINE 64

struct walk {
    struct walker *walker;
    const struct arch *arch;
    const struct walk_start *start;
    struct frame *frame, *caller;
    const struct map *map, *caller_map;
    size_t frames_left; /* after this one */
};

enum step {
    STEP_DONE,
    STEP_ROOT,
    STEP_NO_RULE,
    STEP_BAD_FRAME,
    STEP_NO_MEMORY,
};

static const struct map *code_map(const struct walk *walk, u64 address)
{
    if (map_holds(walk->map, address))
        return walk->map;
    const struct map *map = address_space_find(walk->start->space, address);
    return map && map->executable ? map : NULL;
}

static const struct rule *rule_for(struct walk *walk, const struct frame *frame,
                                   const struct map *map, enum rule_source source)
{
    struct rule_query query = {map->module, map_offset_of(map, frame_address(frame)),
                               frame->interrupted, walk->start->live};
    return rule_cache_find(&walk->walker->rules, &query, source);
}

static bool apply_signal_return(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    u64 saved = walk->frame->values[arch->sp] + arch->signal_registers_offset, sp;
    for (unsigned i = 0; i <= arch->sample_pc; i++)
        frame_set_saved(walk->caller, arch->sample_to_dwarf[i], saved + (u64)i * WORD);
    if (!frame_get(walk->caller, &walk->walker->memory, arch->sp, &sp))
        return false;
    frame_set(walk->caller, arch->sp, sp);
    return true;
}

static struct code_place place_of(const struct map *map, u64 address)
{
    return (struct code_place){map->module, map_offset_of(map, address)};
}

static enum call_verdict check_return_to(struct walk *walk, const struct map *map, u64 pc)
{
    return call_check(&walk->walker->calls, place_of(map, pc),
                      place_of(walk->map, frame_address(walk->frame)));
}

static bool read_copy(struct walk *walk, u64 address, u64 *word)
{
    struct stack_memory *memory = &walk->walker->memory;
    return stack_memory_has_copy(memory, address) && stack_memory_read(memory, address, word);
}

/*
 * The kernel copies nothing below sp, where OpenSSL's SHA-2 code keeps its CFA's base. The frame
 * has a spare: its first word that leads to the return from a direct call to this function.
 */
static bool find_spare_base(struct walk *walk, const struct rule *rule, u64 *base)
{
    u64 sp = walk->frame->values[walk->arch->sp], pc;
    for (u64 slot = sp; slot - sp < SPARE_SEARCH && read_copy(walk, slot, base); slot += WORD) {
        if (*base - slot > SPARE_SEARCH ||
            !read_copy(walk, *base + (u64)(i64)rule->cfa_offset - WORD, &pc))
            continue;
        const struct map *map = code_map(walk, pc - 1);
        if (map && check_return_to(walk, map, pc) >= CALL_BY_JUMP)
            return true;
    }
    return false;
}

static bool load_base(struct walk *walk, const struct rule *rule, u64 slot, u64 *base)
{
    return read_copy(walk, slot, base) ||
           (slot < walk->frame->values[walk->arch->sp] && find_spare_base(walk, rule, base)) ||
           stack_memory_read(&walk->walker->memory, slot, base);
}

static bool apply_offsets(struct walk *walk, const struct rule *rule)
{
    const struct frame *frame = walk->frame;
    u64 cfa, sp = frame->values[walk->arch->sp];
    if (!frame_get(frame, &walk->walker->memory, rule->cfa_register, &cfa) ||
        (rule->loads_base && !load_base(walk, rule, cfa + (u64)rule->base_slot, &cfa)))
        return false;
    cfa += (u64)(i64)rule->cfa_offset;
    for (size_t i = 0; i < rule->saved_count; i++) {
        u64 slot = cfa + (u64)(i64)rule->saved[i].offset;
        /* In an epilogue, CFI still lists the registers that have been popped. */
        if (!frame->interrupted || slot >= sp || rule->cfa_register != walk->arch->sp)
            frame_set_saved(walk->caller, rule->saved[i].number, slot);
    }
    frame_set(walk->caller, walk->arch->sp, cfa);
    return true;
}

static const struct rule *rule_on_return_to(struct walk *walk, u64 pc)
{
    return rule_for(walk, &(struct frame){.pc = pc}, walk->map, FROM_TABLES);
}

/* Where in the kernel's chain the return address above this frame's frame pointer is. 0 if nowhere.
 */
static size_t place_in_chain(struct walk *walk)
{
    struct stack_memory *memory = &walk->walker->memory;
    u64 fp = walk->start->frame.values[walk->arch->fp], wanted;
    if (!frame_get(walk->frame, memory, walk->arch->fp, &wanted))
        return 0;
    for (size_t index = 1; index < walk->start->chain.count; index++) {
        if (fp == wanted)
            return index;
        if (!read_copy(walk, fp, &fp))
            break;
    }
    return 0;
}

/*
 * Go keeps frame pointers, and the kernel has followed them to where its copy does not reach, such
 * as behind a switch of stacks. They pass over the caller of a function that has made no frame, as
 * runtime.systemstack makes none before Go 1.21.
 */
static bool follow_go_chain(struct walk *walk, bool has_frame, u64_vec *addresses)
{
    struct words chain = walk->start->chain;
    size_t first = place_in_chain(walk), last = first;
    for (;; last++) {
        if (!first || last >= chain.count || last - first + 2 > walk->frames_left ||
            !map_holds(walk->map, words_at(chain, last)))
            return false;
        const struct rule *rule = rule_on_return_to(walk, words_at(chain, last));
        if (!rule->is_go)
            return false;
        if (rule->kind == RULE_ROOT)
            break;
    }
    u64 pc = words_at(chain, first), offset;
    if (!has_frame && check_return_to(walk, walk->map, pc) != CALL_CERTAIN) {
        if (!call_between(&walk->walker->calls, place_of(walk->map, pc),
                          place_of(walk->map, frame_address(walk->frame)), &offset))
            return false;
        vec_push(addresses, pc - map_offset_of(walk->map, pc) + offset);
    }
    for (size_t i = first; i <= last; i++)
        vec_push(addresses, words_at(chain, i) - 1);
    return true;
}

static bool go_frame_leaves_copy(const struct walk *walk, const struct rule *rule)
{
    u64 top = walk->frame->values[walk->arch->sp] + (u64)(i64)rule->cfa_offset - WORD;
    return rule->kind == RULE_GO_SWITCH ||
           (rule->kind == RULE_OFFSETS && !stack_memory_has_copy(&walk->walker->memory, top));
}

/*
 * The frame pointer is this function's if it made a frame. Else it is the caller's, and the return
 * address lies as far below it as that caller's frame is long: any other is left from an old call.
 */
static bool apply_go_switch(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    struct stack_memory *memory = &walk->walker->memory;
    u64 fp, word;
    if (!frame_get(walk->frame, memory, arch->fp, &fp) ||
        !stack_memory_read(memory, fp - GO_FRAME_SEARCH, &word))
        return false;
    for (u64 slot = fp + WORD; slot > fp - GO_FRAME_SEARCH; slot -= WORD) {
        if (!stack_memory_read(memory, slot, &word))
            return false;
        if (!map_holds(walk->map, word) || check_return_to(walk, walk->map, word) != CALL_CERTAIN)
            continue;
        if (slot != fp + WORD &&
            slot + (u64)(i64)rule_on_return_to(walk, word)->cfa_offset != fp + WORD)
            continue;
        frame_set(walk->caller, arch->return_address, word);
        frame_set(walk->caller, arch->sp, slot + WORD);
        return !arch->has_link_register;
    }
    return false;
}

static bool apply_rule(struct walk *walk, const struct rule *rule)
{
    const struct arch *arch = walk->arch;
    *walk->caller = *walk->frame;
    walk->caller->interrupted = rule->is_signal;
    walk->caller->known &= arch->callee_saved;
    if (arch->has_link_register && walk->frame->interrupted)
        walk->caller->known |= walk->frame->known & BIT(arch->return_address);
    switch (rule->kind) {
    case RULE_OFFSETS:
        return apply_offsets(walk, rule);
    case RULE_EXPRESSIONS:
        return cfi_row_apply(arch, rule->row, walk->frame, &walk->walker->memory, walk->caller);
    case RULE_SIGNAL_RETURN:
        return apply_signal_return(walk);
    default:
        return apply_go_switch(walk);
    }
}

static bool caller_is_plausible(struct walk *walk)
{
    if (check_return_to(walk, walk->caller_map, walk->caller->pc) != CALL_IMPOSSIBLE)
        return true;
    /* The kernel and Go plant return addresses that follow no call. */
    const struct rule *rule = rule_for(walk, walk->caller, walk->caller_map, FROM_TABLES);
    const struct image *image = walk->caller_map->module->image;
    return rule->is_signal || (rule->kind == RULE_ROOT && image && image->is_go);
}

static enum step try_rule(struct walk *walk, const struct rule *rule)
{
    const struct arch *arch = walk->arch;
    struct stack_memory *memory = &walk->walker->memory;
    struct frame *caller = walk->caller;
    if (rule->kind == RULE_NONE || rule->kind == RULE_ROOT)
        return rule->kind == RULE_ROOT ? STEP_ROOT : STEP_NO_RULE;
    memory->ran_out = false;
    unsigned pc_register =
        rule->is_signal ? arch->sample_to_dwarf[arch->sample_pc] : arch->return_address;
    if (!apply_rule(walk, rule) || !frame_get(caller, memory, pc_register, &caller->pc))
        return memory->ran_out ? STEP_NO_MEMORY : STEP_BAD_FRAME;
    caller->pc &= arch->pointer_mask;
    bool may_switch_stacks = rule->is_signal || rule->kind == RULE_GO_SWITCH;
    bool may_stay = arch->has_link_register && walk->frame->interrupted;
    if (!may_switch_stacks && caller->values[arch->sp] + may_stay <= walk->frame->values[arch->sp])
        return STEP_BAD_FRAME;
    if (!(walk->caller_map = code_map(walk, frame_address(caller))))
        return STEP_BAD_FRAME;
    bool is_doubtful = !rule->is_signal && (rule->is_guess || memory->live_words);
    return !is_doubtful || caller_is_plausible(walk) ? STEP_DONE : STEP_BAD_FRAME;
}

/* For a frame whose tables are missing or wrong. A failed guess does not make a walk "completed".
 */
static enum step try_guesses(struct walk *walk, enum step so_far)
{
    struct stack_memory *memory = &walk->walker->memory;
    u32 live_words = memory->live_words;
    enum step step = try_rule(walk, rule_for(walk, walk->frame, walk->map, FROM_CODE));
    if (step == STEP_DONE || step == STEP_ROOT ||
        (step == STEP_NO_MEMORY && so_far == STEP_NO_RULE))
        return step;
    memory->live_words = live_words;
    bool is_jit = walk->map->module->key.kind == MODULE_JIT;
    if (so_far != STEP_NO_RULE || !(is_jit || walk->map->module->image))
        return so_far;
    struct rule rule = rule_from_frame_pointer(walk->arch);
    step = try_rule(walk, &rule);
    return step == STEP_DONE || (step == STEP_NO_MEMORY && is_jit) ? step : so_far;
}

/* Whether `fp` could be this frame's: after the saved one comes a return from a call to here. */
static bool is_frame_at(struct walk *walk, u64 fp, enum call_verdict least)
{
    u64 address;
    if (!stack_memory_read(&walk->walker->memory, fp + WORD, &address))
        return false;
    const struct map *map = code_map(walk, (address &= walk->arch->pointer_mask) - 1);
    return map && check_return_to(walk, map, address) >= least;
}

/* /proc gives a blocked thread's pc and sp alone, and the C library's wrappers save no fp. */
static void recover_frame_pointer(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    const struct rule *prologue = rule_for(walk, walk->frame, walk->map, FROM_PROLOGUE);
    u64 sp = walk->frame->values[arch->sp], fp = sp + (u64)(i64)prologue->cfa_offset;
    if (prologue->kind != RULE_OFFSETS || !is_frame_at(walk, fp, CALL_POSSIBLE))
        for (fp = sp; !is_frame_at(walk, fp, CALL_CERTAIN); fp += WORD)
            if (fp - sp > FRAME_SEARCH || walk->walker->memory.ran_out)
                return;
    frame_set(walk->frame, arch->fp, fp);
}

/*
 * Assembly may keep its CFA in a scratch register while it calls helpers that leave that alone, as
 * OpenSSL's AES-GCM does. The value is still the callee's, and is worth a try if it fits the stack.
 */
static bool recover_scratch_base(struct walk *walk, const struct rule *rule)
{
    u64 bit = BIT(rule->cfa_register), base = walk->frame->values[rule->cfa_register];
    if (((walk->arch->callee_saved | walk->frame->saved) & bit) ||
        !stack_memory_has_copy(&walk->walker->memory, base))
        return false;
    frame_set(walk->frame, rule->cfa_register, base);
    return true;
}

static enum step step_out(struct walk *walk, u64_vec *addresses)
{
    const struct rule *rule = rule_for(walk, walk->frame, walk->map, FROM_TABLES);
    /* A signal trampoline is returned to at its first byte, without having been left by a call. */
    vec_push(addresses, rule->is_signal ? walk->frame->pc : frame_address(walk->frame));
    struct rule kept; /* as looking up other rules moves this one */
    if (rule->is_go && go_frame_leaves_copy(walk, rule)) {
        kept = *rule;
        rule = &kept;
        if (follow_go_chain(walk, rule->cfa_offset > WORD && !walk->frame->interrupted, addresses))
            return STEP_ROOT;
    }
    if (rule->kind == RULE_OFFSETS && !(walk->frame->known & BIT(rule->cfa_register))) {
        kept = *rule;
        rule = &kept;
        if (kept.cfa_register == walk->arch->fp)
            recover_frame_pointer(walk);
        else
            kept.is_guess |= recover_scratch_base(walk, rule);
    }
    enum step step = try_rule(walk, rule);
    bool stack_has_moved = step == STEP_BAD_FRAME && walk->walker->memory.live_words;
    return step == STEP_NO_RULE || (step == STEP_BAD_FRAME && !stack_has_moved)
               ? try_guesses(walk, step)
               : step;
}

static enum walk_end end_of(enum step step, const struct stack_memory *memory)
{
    if (step == STEP_ROOT)
        return memory->live_words ? WALK_COMPLETED : WALK_WHOLE;
    if (step == STEP_NO_MEMORY)
        return memory->was_late ? WALK_CUT_LATE : WALK_CUT_STACK;
    if (step == STEP_BAD_FRAME)
        return memory->live_words ? WALK_CUT_LATE : WALK_CUT_BAD_FRAME;
    return WALK_CUT_NO_RULE;
}

enum walk_end walk_stack(struct walker *walker, const struct walk_start *start, u64_vec *addresses)
{
    struct frame frames[2] = {start->frame};
    struct walk walk = {walker, walker->rules.arch, start, &frames[0], &frames[1], NULL, NULL, 0};
    struct stack_memory *memory = &walker->memory;
    memset(memory, 0, offsetof(struct stack_memory, block));
    memory->copy = start->stack;
    memory->copy_start = start->frame.values[walk.arch->sp];
    memory->copy_size = start->stack_size;
    memory->live = start->live;
    /* Each frame leads to the next, so else the walk would wait for one cache line at a time. */
    for (size_t at = 0; at < MIN(start->stack_size, PREFETCHED_STACK); at += CACHE_LINE)
        __builtin_prefetch(start->stack + at);
    if (!(walk.map = code_map(&walk, start->frame.pc))) {
        vec_push(addresses, start->frame.pc);
        return WALK_CUT_NO_RULE;
    }
    for (size_t depth = 0; depth < start->max_frames; depth++) {
        walk.frames_left = start->max_frames - depth - 1;
        enum step step = step_out(&walk, addresses);
        if (step != STEP_DONE)
            return end_of(step, memory);
        walk.map = walk.caller_map;
        walk.frame = walk.caller;
        walk.caller = &frames[depth % 2];
    }
    return WALK_CUT_DEPTH;
}

void walker_deinit(struct walker *walker)
{
    rule_cache_deinit(&walker->rules);
    call_checker_deinit(&walker->calls);
}
