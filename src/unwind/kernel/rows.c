#include "unwind/kernel/rows.h"

void rule_numbers_init(struct rule_numbers *numbers, const struct arch *arch)
{
    *numbers = (struct rule_numbers){.arch = arch};
    rule_number(numbers, (struct table_rule){0});
}

void rule_numbers_deinit(struct rule_numbers *numbers)
{
    table_deinit(&numbers->rules);
}

u16 rule_number(struct rule_numbers *numbers, struct table_rule rule)
{
    const struct numbered_rule *found = numbers->rules.count < TABLE_RULES
                                            ? table_get(&numbers->rules, rule)
                                            : table_find(&numbers->rules, rule);
    numbers->is_full |= !found;
    return found ? (u16)table_id(&numbers->rules, found) : 0;
}

bool table_base_of(const struct arch *arch, u64 number, u8 *base)
{
    if (number == arch->sp || number == arch->fp) {
        *base = number == arch->sp ? TABLE_BASE_SP : TABLE_BASE_FP;
        return true;
    }
    for (size_t bit = 0; bit < ARCH_REGISTERS && number < ARCH_REGISTERS; bit++) {
        *base = arch->saved.of_sample[bit];
        if (arch->sample_to_dwarf[bit] == number)
            return true;
    }
    return false;
}

struct table_rule table_rule_of(const struct arch *arch, const struct rule *rule)
{
    struct table_rule made = {.flags = (rule->is_guess ? TABLE_IS_GUESS : 0) |
                                       (rule->is_runtimes ? TABLE_IS_RUNTIMES : 0)};
    if (rule->kind == RULE_ROOT) {
        made.kind = TABLE_RULE_ROOT;
        return made;
    }
    if (rule->kind != RULE_OFFSETS || rule->return_register || rule->ends_in_jump ||
        !table_base_of(arch, rule->cfa_register, &made.base))
        return (struct table_rule){0};
    made.kind = TABLE_RULE_OFFSETS;
    made.flags |= rule->loads_base ? TABLE_LOADS_BASE : 0;
    made.base_slot = rule->base_slot;
    made.cfa_offset = rule->cfa_offset;
    made.return_at = rule_saved_at(rule, arch->return_address);
    made.fp_at = rule_saved_at(rule, arch->fp);
    made.global_at = rule_saved_at(rule, arch->global_register);
    return made;
}

struct table_rule table_rule_of_frame_pointer(const struct arch *arch)
{
    struct rule rule = rule_from_frame_pointer(arch);
    struct table_rule made = table_rule_of(arch, &rule);
    made.flags |= TABLE_ASSUMES_FP;
    return made;
}

static u32 place_in_signal(const struct arch *arch, u8 number)
{
    const u8 *found = memchr(arch->signal_registers, number, sizeof(arch->signal_registers));
    return arch->signal_registers_offset + (u32)(found - arch->signal_registers) * WORD;
}

struct walk_arch walk_arch_of(const struct arch *arch)
{
    return (struct walk_arch){.pointer_mask = arch->pointer_mask,
                              .signal_pc =
                                  place_in_signal(arch, arch->sample_to_dwarf[arch->sample_pc]),
                              .signal_sp = place_in_signal(arch, arch->sp),
                              .signal_fp = place_in_signal(arch, arch->fp),
                              .signal_link = place_in_signal(arch, arch->return_address),
                              .has_link_register = arch->has_link_register};
}

void row_vec_replace(row_vec *rows, const struct row *with, size_t count, u64 end)
{
    size_t before = with->start ? vec_count_up_to(rows, start, with->start - 1) : 0;
    size_t up_to_end = vec_count_up_to(rows, start, end), after = rows->count - up_to_end;
    struct row resumed = {end, up_to_end ? rows->items[up_to_end - 1].rule : 0};
    vec_reserve(rows, count + 1);
    memmove(rows->items + before + count + 1, rows->items + up_to_end, after * sizeof(*with));
    memcpy(rows->items + before, with, count * sizeof(*with));
    rows->items[before + count] = resumed;
    rows->count = before + count + 1 + after;
}

struct table_block row_vec_block(const row_vec *rows, size_t first, u64 span_start)
{
    size_t next = first + TABLE_BLOCK_ROWS;
    struct table_block block = {
        .end = (u16)(next < rows->count ? rows->items[next].start - span_start : TABLE_SPAN_SIZE)};
    memset(block.starts, UINT8_MAX, sizeof(block.starts));
    for (size_t i = first; i < MIN(next, rows->count); i++) {
        block.starts[i - first] = (u16)(rows->items[i].start - span_start);
        block.rules[i - first] = rows->items[i].rule;
    }
    return block;
}

void rows_add(struct rows *rows, u64 address, struct table_rule rule)
{
    if (address >= rows->end)
        return;
    struct row row = {MAX(address, rows->start) - rows->bias, rule_number(rows->numbers, rule)};
    while (rows->rows.count && vec_last(&rows->rows)->start >= row.start)
        rows->rows.count--;
    if (!rows->rows.count || vec_last(&rows->rows)->rule != row.rule)
        vec_push(&rows->rows, row);
}
