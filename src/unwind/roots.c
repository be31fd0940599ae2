#include "unwind/roots.h"

#define CALLER_SEARCH (4 * KIB)
#define WIDE_CALLER_SEARCH (32 * KIB)
#define SHORTEST_PATH 3
#define HIGHEST_USER_BIT 48

struct caller_search {
    u64 start;
    struct code_place callee;
    bool is_strict; /* passes over direct calls that are not seen to lead to the callee */
    bool is_wide;   /* goes further, and on through pages that the program has not touched */
};

static bool may_return_to(struct walk *walk, u64 word, const struct caller_search *search)
{
    struct frame frame = {.pc = word & walk->arch->pointer_mask};
    const struct map *map = walk_code_map(walk, frame_address(&frame));
    if (!map)
        return false;
    struct call_checker *calls = &walk->walker->calls;
    struct code_place place = code_place_of(map, frame.pc);
    enum call_verdict verdict = call_check(calls, place, search->callee);
    if (verdict == CALL_IMPOSSIBLE)
        return walk_rule(walk, &frame, map, FROM_TABLES)->is_signal;
    if (search->is_strict && verdict == CALL_POSSIBLE && map->module == search->callee.module &&
        call_target(calls, place, search->callee))
        return false;
    return !call_may_be_pointer(calls, place, search->callee);
}

/* For an address that could not be read: whether that is not because the process has gone. */
static bool is_end_of_memory(const struct stack_memory *memory, u64 address)
{
    const struct live_memory *live = memory->live;
    return address % SMALLEST_PAGE == 0 && live &&
           live->reader.read(live->reader.context, address - 1, &(u8){0}, 1);
}

/* The kernel ends that with the program's path, and a word of zero. */
static bool ends_as_main_stack(const struct stack_memory *memory)
{
    static const u8 zeros[1 + WORD];
    if (memory->copy_size < SHORTEST_PATH + sizeof(zeros))
        return false;
    const u8 *end = memory->copy + memory->copy_size - sizeof(zeros);
    for (size_t i = 1; i <= SHORTEST_PATH; i++)
        if (*(end - i) < ' ' || *(end - i) > '~')
            return false;
    return memcmp(end, zeros, sizeof(zeros)) == 0;
}

/* False if the stack cannot be seen that far, or to its end. */
static bool finds_no_caller(struct walk *walk, const struct caller_search *search)
{
    struct stack_memory *memory = walk->memory;
    u64 end_of_copy = memory->copy_start + memory->copy_size, word;
    u64 size = search->is_wide ? WIDE_CALLER_SEARCH : CALLER_SEARCH;
    for (u64 slot = search->start; slot - search->start < size; slot += WORD) {
        if (slot == end_of_copy && memory->copy_size && memory->ends_at_page &&
            (!search->is_wide || ends_as_main_stack(memory)))
            return true;
        if (!stack_memory_read(memory, slot, &word))
            return is_end_of_memory(memory, slot);
        if (word >= SMALLEST_PAGE && may_return_to(walk, word, search))
            return false;
    }
    return true;
}

/* What it reads from the process adds no frame, and so does not make the walk "completed". */
static bool has_no_caller(struct walk *walk, struct caller_search search)
{
    u32 live_words = walk->memory->live_words;
    bool has_none = finds_no_caller(walk, &search);
    walk->memory->live_words = live_words;
    return has_none;
}

static struct code_place own_place(const struct walk *walk)
{
    return code_place_of(walk->map, frame_address(walk->frame));
}

/* The walk may be reading the wrong slots, or those of a stack that has run on. */
static bool may_be_astray(const struct walk *walk)
{
    return (walk->memory->lag && walk->memory->live_words) || walk->start->is_doubtful ||
           walk->has_loose_sp;
}

bool root_is_dead_end(struct walk *walk, const struct frame *frame, const struct map *map)
{
    struct frame start = {.pc = frame->pc, .interrupted = true};
    return map_holds(map, frame->pc) && walk_rule(walk, &start, map, FROM_CODE)->is_dead_end;
}

bool root_is_planted(struct walk *walk)
{
    if (!walk->frames->count)
        return false;
    const struct walked_frame *callee = vec_last(walk->frames);
    return root_is_dead_end(walk, walk->frame, walk->map) ||
           (!may_be_astray(walk) &&
            has_no_caller(walk, (struct caller_search){.start = walk_sp(walk),
                                                       .callee = {callee->module, callee->offset},
                                                       .is_strict = true}));
}

static bool is_no_address(u64 word)
{
    return word < SMALLEST_PAGE || word >> HIGHEST_USER_BIT;
}

static bool prologue_agrees(struct walk *walk, const struct rule *rule)
{
    const struct rule *entry = walk_rule(walk, walk->frame, walk->map, FROM_ENTRY);
    unsigned column = walk->arch->return_address;
    return entry->kind == RULE_OFFSETS && entry->cfa_register == rule->cfa_register &&
           entry->cfa_offset == rule->cfa_offset &&
           rule_saved_at(entry, column) == rule_saved_at(rule, column);
}

bool root_has_no_return_address(struct walk *walk, const struct rule *rule)
{
    u64 word; /* with the bits that may be a signature */
    if (may_be_astray(walk) || rule->is_runtimes || rule->kind != RULE_OFFSETS ||
        !frame_get(walk->caller, walk->memory, walk->arch->return_address, &word) ||
        !is_no_address(word))
        return false;
    /* A leaf may be in the middle of switching stacks, where tables are seldom right. */
    bool is_leaf = walk->frame->interrupted, agrees = prologue_agrees(walk, rule);
    if (is_leaf && !agrees)
        return false;
    if (!word && agrees && !is_leaf && !rule->is_guess)
        return true;
    return has_no_caller(walk, (struct caller_search){.start = walk->caller->values[walk->arch->sp],
                                                      .callee = own_place(walk),
                                                      .is_strict = true,
                                                      .is_wide = rule->is_guess});
}

bool root_is_at_top(struct walk *walk)
{
    const struct stack_memory *memory = walk->memory;
    unsigned column = walk->arch->return_address;
    return !may_be_astray(walk) && !walk->frame->interrupted &&
           (walk->caller->saved & BIT(column)) && memory->copy_size &&
           walk->caller->values[column] == memory->copy_start + memory->copy_size &&
           is_end_of_memory(memory, walk->caller->values[column]);
}

bool root_has_no_caller_above(struct walk *walk, bool is_dead_end)
{
    struct caller_search search = {walk_sp(walk), own_place(walk), false, !is_dead_end};
    const struct arch *arch = walk->arch;
    u64 link;
    if (arch->has_link_register && walk->frame->interrupted &&
        frame_get(walk->frame, walk->memory, arch->return_address, &link) &&
        may_return_to(walk, link, &search))
        return false;
    return !walk->start->is_doubtful && has_no_caller(walk, search);
}
