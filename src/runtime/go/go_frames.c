/*
 * A goroutine calls into the runtime on another stack. Only sp changes, so the frame pointers still
 * link the two; but the sample's copy starts at sp, and holds just one of them.
 *
 *     the thread's stack (copied)           the goroutine's stack (not copied)
 *                                           | return to runtime.goexit |
 *                                           | saved fp                 |<-.
 *                                           | frame of `caller`        |  |
 *     | return to systemstack |             | return to `caller`       |  |
 *     | saved fp              |------------>| saved fp                 |--'
 *     | frame of the leaf     | <- sp         (this one only from Go 1.21)
 *
 * The kernel followed those links at the sample, so its chain is the first choice. Failing that,
 * the goroutine's stack is read from the live process.
 */
#include "runtime/go/go_frames.h"

#include "base/text.h"

#define FRAME_SEARCH (2 * KIB)

/* These leave a goroutine for the scheduler's stack, and are the first frame there. */
static bool starts_scheduler_stack(const char *name)
{
    return text_equal(name, "runtime.mcall") || text_equal(name, "runtime.morestack");
}

static struct rule rule_of_size(const struct arch *arch, i32 size)
{
    struct rule rule = {.kind = RULE_OFFSETS, .cfa_register = arch->sp, .cfa_offset = size};
    if (!arch->has_link_register) {
        rule.cfa_offset += WORD;
        rule_add_saved(&rule, arch->return_address, -WORD);
    } else if (size) {
        rule_add_saved(&rule, arch->return_address, -size);
    }
    if (size)
        rule_add_saved(&rule, arch->fp, arch->has_link_register ? -size - WORD : -2 * WORD);
    return rule;
}

bool go_rule(const struct go_table *table, const struct arch *arch, u64 address, struct rule *rule)
{
    struct go_function function;
    i32 size;
    if (!go_table_find(table, address, &function) ||
        !go_frame_size(table, &function, address, &size))
        return false;
    if (function.is_root || starts_scheduler_stack(function.name))
        *rule = (struct rule){.kind = RULE_ROOT};
    else if (function.changes_stack)
        *rule = (struct rule){.kind = RULE_OF_RUNTIME, .is_guess = true};
    else
        *rule = rule_of_size(arch, size);
    return true;
}

static const struct rule *rule_on_return_to(struct walk *walk, u64 pc)
{
    return walk_rule(walk, &(struct frame){.pc = pc}, walk->map, FROM_TABLES);
}

static bool frame_leaves_copy(const struct walk *walk, const struct rule *rule)
{
    u64 top = walk_sp(walk) + (u64)(i64)rule->cfa_offset - WORD;
    return rule->kind == RULE_OF_RUNTIME ||
           (rule->kind == RULE_OFFSETS && !stack_memory_has_copy(walk->memory, top));
}

/* Where the kernel's chain has the return address above this frame's fp. 0 if nowhere. */
static size_t place_in_chain(struct walk *walk)
{
    u64 fp = walk->start->frame.values[walk->arch->fp], wanted;
    if (!frame_get(walk->frame, walk->memory, walk->arch->fp, &wanted))
        return 0;
    for (size_t index = 1; index < walk->start->chain.count; index++) {
        if (fp == wanted)
            return index;
        if (!walk_read_copy(walk, fp, &fp))
            break;
    }
    return 0;
}

/* The chain's entry for the root, if all from `first` to there is Go and fits. Else 0. */
static size_t find_root_in_chain(struct walk *walk, size_t first)
{
    struct words chain = walk->start->chain;
    for (size_t at = first; first && at < chain.count && at - first + 2 <= walk_room(walk); at++) {
        if (!map_holds(walk->map, words_at(chain, at)))
            break;
        const struct rule *rule = rule_on_return_to(walk, words_at(chain, at));
        if (!rule->is_runtimes)
            break;
        if (rule->kind == RULE_ROOT)
            return at;
    }
    return 0;
}

/*
 * The chain passes over the caller of a function that has made no frame. That caller is whichever
 * function the next return address called, provided that it calls this one.
 */
bool go_follow_chain(struct walk *walk, const struct rule *rule)
{
    if (!frame_leaves_copy(walk, rule))
        return false;
    struct words chain = walk->start->chain;
    size_t first = place_in_chain(walk), last = find_root_in_chain(walk, first);
    if (!last)
        return false;
    u64 pc = words_at(chain, first), offset;
    bool has_frame = rule->cfa_offset > WORD && !walk->frame->interrupted;
    if (!has_frame && walk_check_return(walk, walk->map, pc) != CALL_CERTAIN) {
        if (!call_between(&walk->walker->calls, code_place_of(walk->map, pc),
                          code_place_of(walk->map, frame_address(walk->frame)), &offset))
            return false;
        walk_add(walk, walk->map, pc - map_offset_of(walk->map, pc) + offset, 0, FRAME_OF_RUNTIME);
    }
    for (size_t i = first; i <= last; i++)
        walk_add(walk, walk->map, words_at(chain, i) - 1, 0, FRAME_OF_RUNTIME);
    return true;
}

/*
 *     it made a frame                      it made none, so fp is the caller's
 *     | return to the caller | fp + 8      | the caller's own return | fp + 8   ^
 *     | saved fp             | fp          | saved fp                | fp       | the caller's
 *                                          | ...                     |          v frame size
 *                                          | return to the caller    |
 *
 * Any other return address from a call to this function is left over from an old one.
 */
bool go_cross_stacks(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    u64 fp, word;
    if (!frame_get(walk->frame, walk->memory, arch->fp, &fp) ||
        !stack_memory_read(walk->memory, fp - FRAME_SEARCH, &word))
        return false;
    for (u64 slot = fp + WORD; slot > fp - FRAME_SEARCH; slot -= WORD) {
        if (!stack_memory_read(walk->memory, slot, &word))
            return false;
        if (!map_holds(walk->map, word) || walk_check_return(walk, walk->map, word) != CALL_CERTAIN)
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
