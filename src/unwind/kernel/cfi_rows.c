#include "unwind/kernel/cfi_rows.h"

#include <dwarf.h>

#define MOST_REMEMBERED 8
#define OPERAND_BITS 0x3f
#define PLT_ENTRY_SIZE 16

enum location_kind {
    IN_REGISTER,
    AT_CFA,
    AT_FP,
    UNDEFINED,
    ELSEWHERE,
};

struct location {
    enum location_kind kind;
    i64 offset;
};

enum cfa_kind {
    CFA_UNKNOWN,
    CFA_SUM,
    CFA_LOADED,
    CFA_OF_PLT, /* a word more from `base_slot` bytes into each entry, which has then pushed one */
};

struct cfi_state {
    enum cfa_kind cfa;
    u64 base;
    i64 base_slot, cfa_offset;
    struct location fp, return_address, sp, global;
};

struct cfi_run {
    struct rows *rows;
    const struct arch *arch;
    const struct fde_program *program;
    u64 address;
    struct cfi_state state, initial, remembered[MOST_REMEMBERED];
    size_t depth;
    struct location ignored;
};

static bool fits(i64 offset)
{
    return offset == (i32)offset && offset < INT32_MAX - WORD;
}

static struct table_rule rule_of(const struct arch *arch, const struct cfi_state *state)
{
    struct location fp = state->fp, link = state->return_address;
    if (link.kind == UNDEFINED)
        return (struct table_rule){.kind = TABLE_RULE_ROOT};
    struct table_rule rule = {.kind = TABLE_RULE_OFFSETS,
                              .flags = (state->cfa == CFA_LOADED ? TABLE_LOADS_BASE : 0) |
                                       (fp.kind == AT_FP ? TABLE_FP_FROM_FP : 0),
                              .base_slot = state->cfa == CFA_LOADED ? (i32)state->base_slot : 0,
                              .cfa_offset = (i32)state->cfa_offset,
                              .return_at = (i32)link.offset,
                              .fp_at = (i32)fp.offset};
    if (state->global.kind == AT_CFA && fits(state->global.offset))
        rule.global_at = (i32)state->global.offset;
    bool is_simple = state->cfa != CFA_UNKNOWN && table_base_of(arch, state->base, &rule.base) &&
                     fits(state->base_slot) && fits(state->cfa_offset) && fits(link.offset) &&
                     fits(fp.offset) && link.kind <= AT_CFA && fp.kind != ELSEWHERE &&
                     (link.kind != AT_CFA || link.offset) && (fp.kind != AT_CFA || fp.offset) &&
                     state->sp.kind == IN_REGISTER;
    return is_simple ? rule : (struct table_rule){0};
}

static void add_plt_rows(struct cfi_run *run, struct table_rule rule, u64 end)
{
    struct table_rule after_push = rule;
    after_push.cfa_offset += WORD;
    for (u64 at = MAX(run->address, run->rows->start); at < MIN(end, run->rows->end); at++)
        rows_add(run->rows, at,
                 (i64)(at % PLT_ENTRY_SIZE) >= run->state.base_slot ? after_push : rule);
}

/* The state has held up to `end`. */
static void advance_to(struct cfi_run *run, u64 end)
{
    end = MIN(MAX(end, run->address), run->program->range.end);
    if (end > run->rows->start && end > run->address) {
        struct table_rule rule = rule_of(run->arch, &run->state);
        if (run->state.cfa == CFA_OF_PLT && rule.kind == TABLE_RULE_OFFSETS)
            add_plt_rows(run, rule, end);
        else
            rows_add(run->rows, run->address, rule);
    }
    run->address = end;
}

static void advance_by(struct cfi_run *run, u64 steps)
{
    advance_to(run, run->address + steps * run->program->code_unit);
}

static struct location *location_of(struct cfi_run *run, struct cfi_state *state, u64 number)
{
    return number == run->arch->return_address    ? &state->return_address
           : number == run->arch->fp              ? &state->fp
           : number == run->arch->sp              ? &state->sp
           : number == run->arch->global_register ? &state->global
                                                  : &run->ignored;
}

static void locate(struct cfi_run *run, u64 number, enum location_kind kind, i64 offset)
{
    *location_of(run, &run->state, number) = (struct location){kind, offset};
}

static void restore(struct cfi_run *run, u64 number)
{
    *location_of(run, &run->state, number) = *location_of(run, &run->initial, number);
}

static i64 scaled(const struct cfi_run *run, u64 factor)
{
    return (i64)(factor * (u64)run->program->data_unit);
}

/* Reads a register plus a constant. */
static bool take_sum(struct cursor *expression, u64 *number, i64 *offset)
{
    u8 operation = cursor_u8(expression);
    *number = (u64)operation - DW_OP_breg0;
    *offset = cursor_sleb(expression);
    return operation >= DW_OP_breg0 && operation <= DW_OP_breg31 && !expression->failed;
}

/* (pc & 15 >= N) << 3, which is added to the sum. */
static bool take_plt_term(struct cursor expression, const struct arch *arch, i64 *pushed_at)
{
    const u8 before[] = {DW_OP_breg0 + arch->return_address, 0, DW_OP_lit15, DW_OP_and},
             after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
    const u8 *bytes = cursor_bytes(&expression, sizeof(before) + 1 + sizeof(after));
    if (!bytes || cursor_left(&expression) || arch->has_link_register)
        return false;
    *pushed_at = bytes[sizeof(before)] - DW_OP_lit0;
    return memcmp(bytes, before, sizeof(before)) == 0 && *pushed_at > 0 &&
           *pushed_at < PLT_ENTRY_SIZE &&
           memcmp(bytes + sizeof(before) + 1, after, sizeof(after)) == 0;
}

static enum cfa_kind take_cfa_expression(struct cfi_run *run, struct cursor expression)
{
    struct cfi_state *state = &run->state;
    if (!take_sum(&expression, &state->base, &state->cfa_offset))
        return CFA_UNKNOWN;
    if (take_plt_term(expression, run->arch, &state->base_slot))
        return CFA_OF_PLT;
    state->base_slot = state->cfa_offset;
    state->cfa_offset = 0;
    if (cursor_u8(&expression) != DW_OP_deref ||
        (cursor_left(&expression) && cursor_u8(&expression) != DW_OP_plus_uconst))
        return CFA_UNKNOWN;
    if (cursor_left(&expression))
        state->cfa_offset = (i64)cursor_uleb(&expression);
    return cursor_left(&expression) || expression.failed ? CFA_UNKNOWN : CFA_LOADED;
}

/* A function that aligns its stack saves registers at places that count from its frame pointer. */
static void take_register_expression(struct cfi_run *run, u64 number, struct cursor expression)
{
    u64 base;
    i64 offset;
    bool is_at_fp =
        take_sum(&expression, &base, &offset) && base == run->arch->fp && !cursor_left(&expression);
    locate(run, number, is_at_fp ? AT_FP : ELSEWHERE, offset);
}

static struct cursor take_block(struct cursor *code)
{
    return cursor_slice(code, cursor_uleb(code));
}

/* Those that start with a register's number. */
static bool apply_to_register(struct cfi_run *run, u8 operation, struct cursor *code)
{
    u64 number = cursor_uleb(code);
    switch (operation) {
    case DW_CFA_offset_extended:
        locate(run, number, AT_CFA, scaled(run, cursor_uleb(code)));
        return true;
    case DW_CFA_offset_extended_sf:
        locate(run, number, AT_CFA, scaled(run, (u64)cursor_sleb(code)));
        return true;
    case DW_CFA_restore_extended:
        restore(run, number);
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        locate(run, number, operation == DW_CFA_undefined ? UNDEFINED : IN_REGISTER, 0);
        return true;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_uleb(code);
        locate(run, number, ELSEWHERE, 0);
        return true;
    case DW_CFA_expression:
        take_register_expression(run, number, take_block(code));
        return true;
    case DW_CFA_val_expression:
        take_block(code);
        locate(run, number, ELSEWHERE, 0);
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        run->state.cfa = CFA_SUM;
        run->state.base = number;
        run->state.cfa_offset = operation == DW_CFA_def_cfa ? (i64)cursor_uleb(code)
                                                            : scaled(run, (u64)cursor_sleb(code));
        return true;
    case DW_CFA_def_cfa_register:
        run->state.base = number;
        return run->state.cfa == CFA_SUM;
    default:
        return false;
    }
}

static bool apply(struct cfi_run *run, struct cursor *code)
{
    u8 operation = cursor_u8(code), operand = operation & OPERAND_BITS;
    switch (operation == operand ? operation : operation - operand) {
    case DW_CFA_advance_loc:
        advance_by(run, operand);
        return true;
    case DW_CFA_advance_loc1:
        advance_by(run, cursor_u8(code));
        return true;
    case DW_CFA_advance_loc2:
        advance_by(run, cursor_u16(code));
        return true;
    case DW_CFA_advance_loc4:
        advance_by(run, cursor_u32(code));
        return true;
    case DW_CFA_offset:
        locate(run, operand, AT_CFA, scaled(run, cursor_uleb(code)));
        return true;
    case DW_CFA_restore:
        restore(run, operand);
        return true;
    case DW_CFA_def_cfa_offset:
        run->state.cfa_offset = (i64)cursor_uleb(code);
        return run->state.cfa == CFA_SUM;
    case DW_CFA_def_cfa_offset_sf:
        run->state.cfa_offset = scaled(run, (u64)cursor_sleb(code));
        return run->state.cfa == CFA_SUM;
    case DW_CFA_def_cfa_expression:
        run->state.cfa = take_cfa_expression(run, take_block(code));
        return true;
    case DW_CFA_remember_state:
        if (run->depth == MOST_REMEMBERED)
            return false;
        run->remembered[run->depth++] = run->state;
        return true;
    case DW_CFA_restore_state:
        if (!run->depth)
            return false;
        run->state = run->remembered[--run->depth];
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        return true;
    case DW_CFA_AARCH64_negate_ra_state: /* signatures are masked off in any case */
        return run->arch->has_link_register;
    case DW_CFA_nop:
        return true;
    default:
        return apply_to_register(run, operation, code);
    }
}

static bool apply_all(struct cfi_run *run, struct cursor code)
{
    while (cursor_left(&code) && run->address < run->rows->end)
        if (!apply(run, &code))
            return false;
    return !code.failed;
}

void cfi_rows_add(struct rows *rows, const struct fde_program *program)
{
    struct cfi_run run = {.rows = rows,
                          .arch = rows->numbers->arch,
                          .program = program,
                          .address = program->range.start};
    bool is_understood = !program->is_signal &&
                         program->return_column == run.arch->return_address &&
                         apply_all(&run, program->common);
    run.initial = run.state;
    if (!is_understood || !apply_all(&run, program->own))
        run.state = (struct cfi_state){0};
    advance_to(&run, program->range.end);
}
