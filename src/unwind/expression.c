#include "unwind/expression.h"

#include <dwarf.h>

#define STACK_DEPTH 16

struct evaluation {
    const struct arch *arch;
    const struct frame *frame;
    struct stack_memory *memory;
    u64 cfa;
    u64 stack[STACK_DEPTH];
    size_t depth;
    bool is_value; /* the result is the register's value, not its address */
};

static bool push(struct evaluation *state, u64 value)
{
    if (state->depth == STACK_DEPTH)
        return false;
    state->stack[state->depth++] = value;
    return true;
}

static bool push_register(struct evaluation *state, u64 number, u64 offset)
{
    u64 value = state->frame->pc;
    bool is_pc = number == state->arch->sample_to_dwarf[state->arch->sample_pc];
    return (is_pc || frame_get(state->frame, state->memory, number, &value)) &&
           push(state, value + offset);
}

static bool compute(u8 atom, u64 left, u64 right, u64 *result)
{
    const struct {
        u8 atom;
        u64 value;
    } results[] = {
        {DW_OP_plus, left + right},
        {DW_OP_minus, left - right},
        {DW_OP_mul, left * right},
        {DW_OP_and, left & right},
        {DW_OP_or, left | right},
        {DW_OP_xor, left ^ right},
        {DW_OP_shl, right < 64 ? left << right : 0},
        {DW_OP_shr, right < 64 ? left >> right : 0},
        {DW_OP_eq, left == right},
        {DW_OP_ne, left != right},
        {DW_OP_ge, (i64)left >= (i64)right},
        {DW_OP_gt, (i64)left > (i64)right},
        {DW_OP_le, (i64)left <= (i64)right},
        {DW_OP_lt, (i64)left < (i64)right},
    };
    array_each (row, results) {
        if (row->atom == atom) {
            *result = row->value;
            return true;
        }
    }
    return false;
}

static bool apply_to_stack(struct evaluation *state, const Dwarf_Op *op)
{
    if (!state->depth)
        return false;
    u64 *top = &state->stack[state->depth - 1];
    switch (op->atom) {
    case DW_OP_plus_uconst:
        *top += op->number;
        return true;
    case DW_OP_deref:
        return stack_memory_read(state->memory, *top, top);
    case DW_OP_dup:
        return push(state, *top);
    case DW_OP_drop:
        state->depth--;
        return true;
    case DW_OP_neg:
        *top = -*top;
        return true;
    case DW_OP_stack_value:
        state->is_value = true;
        return true;
    default:
        return --state->depth && compute(op->atom, top[-1], *top, top - 1);
    }
}

static bool apply(struct evaluation *state, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(state, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(state, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(state, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(state, op->number, op->number2);
    case DW_OP_regx:
        state->is_value = true;
        return push_register(state, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(state, state->cfa);
    case DW_OP_nop:
        return true;
    default:
        return apply_to_stack(state, op);
    }
}

static bool evaluate(struct evaluation *state, const Dwarf_Op *ops, size_t count, u64 *result)
{
    state->depth = 0;
    state->is_value = false;
    for (size_t i = 0; i < count; i++)
        if (!apply(state, &ops[i]))
            return false;
    *result = state->depth ? state->stack[state->depth - 1] : 0;
    return state->depth != 0;
}

bool cfi_row_apply(const struct arch *arch, Dwarf_Frame *row, const struct frame *frame,
                   struct stack_memory *memory, struct frame *caller)
{
    struct evaluation state = {.arch = arch, .frame = frame, .memory = memory};
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_cfa(row, &ops, &count) != 0 || !evaluate(&state, ops, count, &state.cfa))
        return false;
    for (unsigned number = 0; number < ARCH_REGISTERS; number++) {
        u64 result;
        if (dwarf_frame_register(row, (int)number, room, &ops, &count) != 0 || !count)
            continue;
        if (!evaluate(&state, ops, count, &result))
            caller->known &= ~BIT(number);
        else if (state.is_value)
            frame_set(caller, number, result);
        else
            frame_set_saved(caller, number, result);
    }
    /* That is the CFA, except where longjmp has it in a register. */
    u64 sp = state.cfa;
    if (!(caller->saved & BIT(arch->sp)))
        frame_get(caller, memory, arch->sp, &sp);
    frame_set(caller, arch->sp, sp);
    return true;
}
