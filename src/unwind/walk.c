#include "unwind/walk.h"

#include "binary/elf/image.h"
#include "unwind/completion.h"
#include "unwind/expression.h"
#include "unwind/recovery.h"
#include "unwind/roots.h"

#define PREFETCHED_STACK (2 * KIB)
#define LARGEST_FRAME (8 * MIB)
#define LARGEST_JIT_FRAME (64 * KIB)
#define MOST_FRAMES_TO_RECORD 4

enum step {
    STEP_DONE,
    STEP_ROOT,
    STEP_NO_RULE,
    STEP_BAD_FRAME,
    STEP_NO_CODE, /* at the return address */
    STEP_NO_REGISTER,
    STEP_NO_MEMORY,
    STEP_IN_HEAP,
    STEP_VM_ENDED,
};

/* Only for a frame whose rule is a runtime's. */
static const struct runtime *runtime_of(const struct walk *walk)
{
    return walk->map->module->image->runtime_code->runtime;
}

/*
 * The kernel has put the interrupted registers on the stack, above the handler's frame:
 *
 *     | the interrupted frame, or another stack's end |
 *     | registers                                     | <- sp + signal_registers_offset
 *     | the signal's details                          | <- sp
 */
static bool apply_signal_return(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    u64 saved = walk->frame->values[arch->sp] + arch->signal_registers_offset, sp;
    u8 pc = arch->sample_to_dwarf[arch->sample_pc];
    for (size_t i = 0; !i || arch->signal_registers[i - 1] != pc; i++)
        frame_set_saved(walk->caller, arch->signal_registers[i], saved + i * WORD);
    if (!frame_get(walk->caller, walk->memory, arch->sp, &sp))
        return false;
    frame_set(walk->caller, arch->sp, sp);
    return true;
}

static bool load_base(struct walk *walk, const struct rule *rule, u64 slot, u64 *base)
{
    return walk_read_copy(walk, slot, base) ||
           (slot < walk_sp(walk) && recover_spare_base(walk, rule, base)) ||
           stack_memory_read(walk->memory, slot, base);
}

static bool apply_offsets(struct walk *walk, const struct rule *rule)
{
    const struct frame *frame = walk->frame;
    u64 cfa, sp = frame->values[walk->arch->sp];
    if (!frame_get(frame, walk->memory, rule->cfa_register, &cfa) ||
        (rule->loads_base && !load_base(walk, rule, cfa + (u64)(i64)rule->base_slot, &cfa)))
        return false;
    cfa += (u64)(i64)rule->cfa_offset;
    for (size_t i = 0; i < rule->saved_count; i++) {
        u64 slot = cfa + (u64)(i64)rule->saved[i].offset;
        /* In an epilogue, CFI still lists the registers that have been popped. */
        if (!frame->interrupted || slot >= sp || rule->cfa_register != walk->arch->sp)
            frame_set_saved(walk->caller, rule->saved[i].number, slot);
    }
    frame_set(walk->caller, walk->arch->sp, cfa);
    if (!rule->return_register)
        return true;
    u64 pc;
    if (!frame_get(frame, walk->memory, rule->return_register - 1, &pc))
        return false;
    frame_set(walk->caller, walk->arch->return_address, pc);
    return true;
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
        return cfi_row_apply(arch, rule->row, walk->frame, walk->memory, walk->caller);
    case RULE_SIGNAL_RETURN:
        return apply_signal_return(walk);
    default:
        return runtime_of(walk)->find_caller(walk);
    }
}

static bool caller_is_plausible(struct walk *walk)
{
    if (walk_check_return(walk, walk->caller_map, walk->caller->pc) != CALL_IMPOSSIBLE)
        return true;
    /* The kernel and some runtimes plant return addresses that follow no call. */
    const struct rule *rule = walk_rule(walk, walk->caller, walk->caller_map, FROM_TABLES);
    const struct image *image = walk->caller_map->module->image;
    if (rule->is_planted)
        return root_is_dead_end(walk, walk->caller, walk->caller_map);
    return rule->is_signal || (rule->kind == RULE_ROOT && image && image->runtime_code &&
                               image->runtime_code->runtime->plants_roots);
}

static enum step try_rule(struct walk *walk, const struct rule *rule)
{
    const struct arch *arch = walk->arch;
    struct stack_memory *memory = walk->memory;
    struct frame *caller = walk->caller;
    if (rule->kind == RULE_NONE || rule->kind == RULE_ROOT)
        return rule->kind == RULE_ROOT ? STEP_ROOT : STEP_NO_RULE;
    memory->ran_out = false;
    unsigned pc_register =
        rule->is_signal ? arch->sample_to_dwarf[arch->sample_pc] : arch->return_address;
    if (!apply_rule(walk, rule) || !frame_get(caller, memory, pc_register, &caller->pc))
        return memory->ran_out ? STEP_NO_MEMORY : STEP_BAD_FRAME;
    caller->pc &= arch->pointer_mask;
    bool may_switch_stacks = rule->is_signal || rule->kind == RULE_OF_RUNTIME;
    /* A function whose return address is in a register need have nothing on the stack. */
    bool may_stay = (arch->has_link_register && walk->frame->interrupted) ||
                    (!(caller->saved & BIT(pc_register)) && caller->pc != walk->frame->pc);
    if (!may_switch_stacks && caller->values[arch->sp] + may_stay <= walk->frame->values[arch->sp])
        return STEP_BAD_FRAME;
    if (!(walk->caller_map = walk_code_map(walk, frame_address(caller))))
        return STEP_NO_CODE;
    bool is_doubtful =
        !rule->is_signal && (rule->is_guess || memory->live_words || walk->start->is_doubtful);
    return !is_doubtful || caller_is_plausible(walk) ? STEP_DONE : STEP_BAD_FRAME;
}

/* Code that keeps no frame pointer has anything in that register. */
static enum step try_frame_pointer(struct walk *walk)
{
    struct rule rule = rule_from_frame_pointer(walk->arch);
    u64 fp;
    bool is_jit = walk->map->module->key.kind == MODULE_JIT;
    u64 largest = is_jit ? LARGEST_JIT_FRAME : LARGEST_FRAME;
    if (frame_get(walk->frame, walk->memory, walk->arch->fp, &fp) && fp - walk_sp(walk) > largest)
        return STEP_BAD_FRAME;
    enum step step = try_rule(walk, &rule);
    walk->has_loose_sp |= step == STEP_DONE && (is_jit || walk->arch->has_link_register);
    return step;
}

static bool is_bad(enum step step)
{
    return step == STEP_BAD_FRAME || step == STEP_NO_CODE;
}

/* The step went past the copy and found nothing, or nothing good. */
static bool failed_past_copy(const struct walk *walk, enum step step, u32 live_words)
{
    return step == STEP_NO_MEMORY ||
           (is_bad(step) && walk->memory->lag && walk->memory->live_words > live_words);
}

/* STEP_NO_RULE if the guess leads nowhere; it then does not make the walk "completed" either. */
static enum step settle_guess(struct walk *walk, enum step step, u32 live_words, bool is_likely)
{
    if (step == STEP_DONE || step == STEP_ROOT ||
        (is_likely && failed_past_copy(walk, step, live_words)))
        return step;
    walk->memory->live_words = live_words;
    return STEP_NO_RULE;
}

static bool lacks_register(const struct walk *walk, const struct rule *rule)
{
    return rule->kind == RULE_OFFSETS && !(walk->frame->known & BIT(rule->cfa_register));
}

static enum step try_code(struct walk *walk, bool has_tables)
{
    u32 live_words = walk->memory->live_words;
    struct rule rule = *walk_rule(walk, walk->frame, walk->map, FROM_CODE);
    bool is_dead_end = rule.is_dead_end;
    if (lacks_register(walk, &rule))
        recover_scratch_base(walk, rule.cfa_register);
    enum step first = try_rule(walk, &rule);
    enum step step = settle_guess(walk, first, live_words, !has_tables);
    if (step != STEP_NO_RULE || !walk->map->module->image)
        return step;
    struct rule entry = *walk_rule(walk, walk->frame, walk->map, FROM_ENTRY);
    step = try_rule(walk, &entry);
    if (step == STEP_NO_CODE && !has_tables && root_has_no_return_address(walk, &entry))
        return STEP_ROOT;
    step = settle_guess(walk, step, live_words, !has_tables);
    if (step == STEP_NO_RULE && rule.ends_in_jump) {
        rule = rule_as_tail_call(walk->arch, &rule);
        step = settle_guess(walk, try_rule(walk, &rule), live_words, false);
    }
    /* A first frame may also seem to return, by running on into the code that follows it. */
    bool may_be_root = !has_tables && (is_dead_end || first == STEP_NO_CODE);
    return step == STEP_NO_RULE && may_be_root && root_has_no_caller_above(walk, is_dead_end)
               ? STEP_ROOT
               : step;
}

/*
 * A runtime that keeps no frame pointer may still leave an old one in that register, by which the
 * walk would pass over callers unseen: Java's compiled methods keep that of the interpreter. So the
 * code is asked where its frame ends, until the module has shown that the two agree.
 */
static enum step try_jit_frame(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    struct rule_cache *rules = &walk->walker->rules;
    const struct module *module = walk->map->module;
    struct rule rule = {0};
    u64 fp = 0;
    if (!rule_cache_expects_frame_pointers(rules, module) &&
        (!walk->has_loose_sp || rule_cache_doubts_frame_pointers(rules, module)))
        rule = *walk_rule(walk, walk->frame, walk->map, FROM_FAR_CODE);
    bool is_found = rule.kind == RULE_OFFSETS && !rule.loads_base;
    if (is_found && rule.cfa_register == arch->sp && !walk->has_loose_sp) {
        bool agrees = frame_get(walk->frame, walk->memory, arch->fp, &fp) &&
                      fp + 2 * WORD == walk_sp(walk) + (u64)(i64)rule.cfa_offset;
        enum step step = try_rule(walk, &rule);
        if (step == STEP_DONE && rule_has_frame_record(arch, &rule))
            rule_cache_note_frame(rules, module, agrees);
        if (step == STEP_DONE)
            return step;
    }
    if (rule_cache_doubts_frame_pointers(rules, module) &&
        !(is_found && rule.cfa_register == arch->fp))
        return STEP_NO_RULE;
    return try_frame_pointer(walk);
}

/* For a frame whose tables are missing or wrong. */
static enum step try_guesses(struct walk *walk, enum step so_far)
{
    const struct module *module = walk->map->module;
    u32 live_words = walk->memory->live_words;
    bool is_jit = module->key.kind == MODULE_JIT, has_tables = so_far != STEP_NO_RULE;
    bool may_use_fp = !has_tables && (is_jit || module->image);
    enum step step = STEP_NO_RULE;
    if (may_use_fp && !is_jit && !walk->frame->interrupted &&
        rule_cache_expects_frame_pointers(&walk->walker->rules, module))
        step = settle_guess(walk, try_frame_pointer(walk), live_words, true);
    if (step == STEP_NO_RULE)
        step = try_code(walk, has_tables);
    if (step == STEP_NO_RULE && may_use_fp &&
        (is_jit || !walk_rule(walk, walk->frame, walk->map, FROM_ENTRY)->lacks_fp))
        step = settle_guess(walk, (is_jit ? try_jit_frame : try_frame_pointer)(walk), live_words,
                            false);
    return step == STEP_NO_RULE ? so_far : step;
}

static enum frame_kind kind_of(const struct walk *walk, const struct rule *rule)
{
    return rule->is_signal                             ? FRAME_SIGNAL
           : rule->is_runtimes                         ? FRAME_OF_RUNTIME
           : walk->map->module->key.kind == MODULE_JIT ? FRAME_JIT
                                                       : FRAME_NATIVE;
}

/* Returns the rule, which has moved. */
static const struct rule *recover_base(struct walk *walk, const struct rule *rule,
                                       struct rule *kept)
{
    *kept = *rule;
    if (kept->cfa_register == walk->arch->fp)
        recover_frame_pointer(walk);
    else
        kept->is_guess |= recover_scratch_base(walk, kept->cfa_register);
    return kept;
}

static enum step follow_tables(struct walk *walk, const struct rule *rule)
{
    struct rule kept; /* as looking up other rules moves this one */
    if (lacks_register(walk, rule))
        rule = recover_base(walk, rule, &kept);
    bool is_lacking = lacks_register(walk, rule);
    enum step step = try_rule(walk, rule);
    if (step == STEP_NO_CODE) {
        kept = *rule;
        if (root_has_no_return_address(walk, &kept))
            return STEP_ROOT;
    }
    if (step == STEP_NO_MEMORY && root_is_at_top(walk))
        return STEP_ROOT;
    if (is_bad(step) && is_lacking)
        return try_guesses(walk, STEP_NO_REGISTER);
    bool stack_has_moved = walk->memory->live_words;
    return step == STEP_NO_RULE || (is_bad(step) && !stack_has_moved) ? try_guesses(walk, step)
                                                                      : step;
}

static enum step follow_rule(struct walk *walk)
{
    const struct rule *rule = walk_rule(walk, walk->frame, walk->map, FROM_TABLES);
    if (rule->is_planted) {
        if (root_is_planted(walk)) {
            walk_add(walk, walk->map, walk->frame->pc, walk_sp(walk), FRAME_NATIVE);
            return STEP_ROOT;
        }
        rule = walk_rule(walk, walk->frame, walk->map, FROM_TABLES);
    }
    /* A signal trampoline is returned to at its first byte, without having been left by a call. */
    walk_add(walk, walk->map, rule->is_signal ? walk->frame->pc : frame_address(walk->frame),
             walk_sp(walk), kind_of(walk, rule));
    if (!rule->is_runtimes)
        return follow_tables(walk, rule);
    struct rule kept = *rule;
    return runtime_of(walk)->finish_walk(walk, &kept) ? STEP_ROOT : follow_tables(walk, &kept);
}

static enum step step_out(struct walk *walk)
{
    struct frame_guide *guide = walk->start->live ? walk->start->live->guide : NULL;
    walk->memory->ran_out &= !guide;
    switch (guide ? guide->step(guide, walk) : GUIDE_DECLINES) {
    case GUIDE_HAS_STEPPED:
        return STEP_DONE;
    case GUIDE_IS_LOST:
        return walk->memory->ran_out ? STEP_NO_MEMORY : STEP_BAD_FRAME;
    case GUIDE_IS_TOO_LATE:
        return STEP_VM_ENDED;
    case GUIDE_ENDS_IN_HEAP:
        return STEP_IN_HEAP;
    default:
        return follow_rule(walk);
    }
}

static enum walk_end why_no_rule(const struct module *module)
{
    return module->key.kind == MODULE_JIT         ? WALK_CUT_JIT
           : module->image                        ? WALK_CUT_NO_RULE
           : module->problem == module_is_not_elf ? WALK_CUT_NOT_ELF
                                                  : WALK_CUT_NO_FILE;
}

static enum walk_end end_of(const struct walk *walk, enum step step)
{
    const struct stack_memory *memory = walk->memory;
    bool has_moved_on = memory->lag > FRESH_LAG || (memory->lag && memory->live_words);
    switch (step) {
    case STEP_ROOT:
        return memory->live_words ? WALK_COMPLETED : WALK_WHOLE;
    case STEP_NO_MEMORY:
        return has_moved_on ? WALK_CUT_LATE : WALK_CUT_STACK;
    case STEP_BAD_FRAME:
    case STEP_NO_CODE:
        return memory->lag && memory->live_words ? WALK_CUT_LATE : WALK_CUT_BAD_FRAME;
    case STEP_VM_ENDED:
        return WALK_CUT_VM_ENDED;
    case STEP_IN_HEAP:
        return WALK_CUT_IN_HEAP;
    case STEP_NO_REGISTER:
        return WALK_CUT_NO_REGISTER;
    default:
        return why_no_rule(walk->map->module);
    }
}

/* `walk` has only its first members. Returns false if no code is known to be at the pc. */
static bool begin(struct walk *walk, struct frame registers[2], const struct live_memory *live)
{
    const struct walk_start *start = walk->start;
    registers[0] = start->frame;
    walk->arch = walk->walker->rules.arch;
    walk->memory = &walk->walker->memory;
    walk->frame = &registers[0];
    walk->caller = &registers[1];
    walk->frames->count = 0;
    stack_memory_init(walk->memory, walk->arch, start->stack, walk_sp(walk), start->stack_size,
                      live);
    return (walk->map = walk_code_map(walk, start->frame.pc));
}

static void move_to_caller(struct walk *walk)
{
    struct frame *left = walk->frame;
    walk->map = walk->caller_map;
    walk->frame = walk->caller;
    walk->caller = left;
}

enum walk_end walk_stack(struct walker *walker, const struct walk_start *start,
                         walked_frame_vec *frames)
{
    struct frame registers[2];
    struct walk walk = {.walker = walker, .start = start, .frames = frames};
    /* Each frame leads to the next, so else the walk would wait for one cache line at a time. */
    prefetch_bytes(start->stack, MIN(start->stack_size, PREFETCHED_STACK));
    if (!begin(&walk, registers,
               start->live && start->live->is_only_for_guide ? NULL : start->live)) {
        walk_add(&walk, address_space_find(start->space, start->frame.pc), start->frame.pc,
                 walk_sp(&walk), FRAME_UNKNOWN);
        return WALK_CUT_NO_CODE;
    }
    while (walk_room(&walk)) {
        enum step step = step_out(&walk);
        if (step != STEP_DONE)
            return end_of(&walk, step);
        move_to_caller(&walk);
    }
    return WALK_CUT_DEPTH;
}

bool walk_to_frame_record(struct walker *walker, const struct walk_start *start,
                          struct frame_record record, walked_frame_vec *frames)
{
    struct frame registers[2];
    struct walk walk = {.walker = walker, .start = start, .frames = frames};
    if (!begin(&walk, registers, NULL))
        return false;
    const struct arch *arch = walk.arch;
    u64 place = start->frame.values[arch->fp];
    stack_memory_add(walk.memory, place, &record, sizeof(record));
    for (; frames->count < MOST_FRAMES_TO_RECORD && step_out(&walk) == STEP_DONE;
         move_to_caller(&walk))
        if ((walk.caller->saved & BIT(arch->return_address)) &&
            walk.caller->values[arch->return_address] == place + WORD)
            return true;
    return false;
}

void walker_init(struct walker *walker, const struct arch *arch)
{
    rule_cache_init(&walker->rules, arch);
    walker->calls = (struct call_checker){0};
    walker->second_opinion = (walked_frame_vec){0};
}

void walker_deinit(struct walker *walker)
{
    rule_cache_deinit(&walker->rules);
    call_checker_deinit(&walker->calls);
    vec_deinit(&walker->second_opinion);
}
