#include "unwind/rule.h"

#include <dwarf.h>
#include <stdlib.h>

bool rule_add_saved(struct rule *rule, unsigned number, i64 offset)
{
    if (rule->saved_count == RULE_MAX_SAVED || offset != (i32)offset)
        return false;
    rule->saved[rule->saved_count].number = number;
    rule->saved[rule->saved_count++].offset = (i32)offset;
    return true;
}

/* A function that aligns its stack may keep the old stack pointer in its frame. */
static bool reduce_loaded_cfa(const Dwarf_Op ops[3], struct rule *rule)
{
    if (ops[0].atom < DW_OP_breg0 || ops[0].atom > DW_OP_breg31 || ops[1].atom != DW_OP_deref ||
        ops[2].atom != DW_OP_plus_uconst || ops[2].number > INT32_MAX ||
        (i64)ops[0].number != (i32)ops[0].number)
        return false;
    rule->loads_base = true;
    rule->cfa_register = ops[0].atom - DW_OP_breg0;
    rule->base_slot = (i32)ops[0].number;
    rule->cfa_offset = (i32)ops[2].number;
    return true;
}

static bool reduce_cfa(Dwarf_Frame *row, struct rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(row, &ops, &count) != 0)
        return false;
    if (count == 3)
        return reduce_loaded_cfa(ops, rule);
    if (count != 1 || ops->atom != DW_OP_bregx || ops->number >= ARCH_REGISTERS ||
        (i64)ops->number2 != (i32)ops->number2)
        return false;
    rule->cfa_register = (u8)ops->number;
    rule->cfa_offset = (i32)ops->number2;
    return true;
}

static bool reduce_register(Dwarf_Frame *row, unsigned number, struct rule *rule)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(row, (int)number, room, &ops, &count) != 0)
        return false;
    if (!count) /* unchanged; libdw also says "undefined" for some that CFI does not mention */
        return true;
    return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
           rule_add_saved(rule, number, (i64)ops[1].number);
}

static bool has_no_caller(const struct arch *arch, Dwarf_Frame *row)
{
    Dwarf_Op room[3], *ops = NULL;
    size_t count;
    return dwarf_frame_register(row, arch->return_address, room, &ops, &count) == 0 && !count &&
           ops;
}

struct rule rule_from_cfi(const struct arch *arch, Dwarf_Frame *row)
{
    struct rule rule = {.kind = RULE_OFFSETS};
    bool is_signal = false;
    if (dwarf_frame_info(row, NULL, NULL, &is_signal) != arch->return_address) {
        rule.kind = RULE_NONE;
    } else if (has_no_caller(arch, row)) {
        rule.kind = RULE_ROOT;
    } else {
        bool is_simple = !is_signal && reduce_cfa(row, &rule);
        u64 wanted = arch->callee_saved | BIT(arch->return_address);
        for (; wanted && is_simple; wanted &= wanted - 1)
            is_simple = reduce_register(row, (unsigned)__builtin_ctzll(wanted), &rule);
        if (!is_simple)
            return (struct rule){.row = row, .kind = RULE_EXPRESSIONS, .is_signal = is_signal};
    }
    free(row);
    return rule;
}

struct rule rule_from_layout(const struct frame_layout *layout)
{
    struct rule rule = {.kind = RULE_OFFSETS,
                        .is_guess = true,
                        .cfa_register = layout->cfa_register,
                        .loads_base = layout->loads_base,
                        .base_slot = layout->base_slot,
                        .return_register = layout->return_register,
                        .cfa_offset = layout->cfa_offset};
    for (unsigned number = ARCH_REGISTERS; number--;)
        if (layout->saved_at[number])
            rule_add_saved(&rule, number, layout->saved_at[number]);
    return rule;
}

struct rule rule_from_frame_pointer(const struct arch *arch)
{
    struct frame_layout layout = {.cfa_register = arch->fp, .cfa_offset = 2 * WORD};
    layout.saved_at[arch->fp] = -2 * WORD;
    layout.saved_at[arch->return_address] = -WORD;
    return rule_from_layout(&layout);
}

struct rule rule_as_tail_call(const struct arch *arch, const struct rule *rule)
{
    struct rule other = {.kind = RULE_OFFSETS,
                         .is_guess = true,
                         .cfa_register = rule->cfa_register,
                         .cfa_offset = rule->cfa_offset + WORD};
    rule_add_saved(&other, arch->return_address, -WORD);
    for (size_t i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].number != arch->return_address)
            rule_add_saved(&other, rule->saved[i].number, rule->saved[i].offset - WORD);
    return other;
}

i32 rule_saved_at(const struct rule *rule, unsigned number)
{
    for (size_t i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].number == number)
            return rule->saved[i].offset;
    return 0;
}

bool rule_has_frame_record(const struct arch *arch, const struct rule *rule)
{
    return rule_saved_at(rule, arch->fp) == -2 * WORD;
}
