#include "unwind/kernel/code_rows.h"

#include "arch/frame_trace.h"
#include "unwind/rule_cache.h"

/* Decoding that starts within an instruction falls into step after a few. */
#define RUN_UP 256
#define LONGEST_FUNCTION MIB

struct sweep {
    struct rows *rows;
    const struct arch *arch;
    struct module *module;
    u64 watched;    /* the registers that the last rule rests on */
    u64 good_until; /* the end of its function, or 0 once it may be wrong */
};

static struct rule rule_from(const struct sweep *sweep, const struct rule_query *query,
                             enum rule_source source)
{
    struct rule rule = rule_make(sweep->arch, query, source);
    free(rule.row);
    return rule;
}

/* With a link register, a frame pointer does not tell where its frame ends. */
static struct table_rule rule_across_stacks(const struct sweep *sweep)
{
    struct table_rule rule = table_rule_of_frame_pointer(sweep->arch);
    rule.flags |= TABLE_CHANGES_STACK | TABLE_IS_RUNTIMES;
    return sweep->module->image->runtime_code->runtime->links_stacks &&
                   !sweep->arch->has_link_register
               ? rule
               : (struct table_rule){0};
}

/* In the order in which a walk tries them. */
static void add_row(struct sweep *sweep, u64 address, bool interrupted)
{
    const struct arch *arch = sweep->arch;
    struct rule_query query = {sweep->module, address - sweep->rows->bias, interrupted, NULL};
    struct rule rule = {0};
    static const enum rule_source sources[] = {FROM_TABLES, FROM_CODE, FROM_ENTRY};
    bool is_dead_end = false;
    for (size_t i = 0; i < ARRAY_SIZE(sources) && rule.kind == RULE_NONE; i++) {
        rule = rule_from(sweep, &query, sources[i]);
        is_dead_end |= rule.is_dead_end;
        sweep->rows->searches += sources[i] != FROM_TABLES;
    }
    bool may_keep_fp = rule.kind == RULE_NONE && !rule.lacks_fp && !is_dead_end;
    rows_add(sweep->rows, address,
             may_keep_fp                    ? table_rule_of_frame_pointer(arch)
             : rule.kind == RULE_OF_RUNTIME ? rule_across_stacks(sweep)
                                            : table_rule_of(arch, &rule));
    sweep->watched = BIT(arch->sp) | BIT(arch->fp) | BIT(arch->return_address) |
                     (rule.kind == RULE_OFFSETS ? BIT(rule.cfa_register) : 0);
}

/* Returns its size. */
static size_t add_instruction(struct sweep *sweep, const u8 *code, size_t size, u64 address)
{
    struct instruction step;
    struct address_range function;
    u64 written;
    if (!frame_trace_try(sweep->arch, code, size, address, &step, &written))
        step =
            (struct instruction){.size = sweep->arch->has_link_register ? 4 : 1, .flow = FLOW_TRAP};
    u64 next = address + step.size;
    if (next <= sweep->rows->start)
        return step.size;
    if (step.flow == FLOW_TRAP) { /* mostly padding */
        rows_add(sweep->rows, address, (struct table_rule){0});
    } else if (address >= sweep->good_until) {
        image_function_range(sweep->module->image, address, &function);
        sweep->good_until = function.end;
        add_row(sweep, address, true);
    }
    if (step.flow == FLOW_CALL) /* a return address is looked up by the byte before it */
        add_row(sweep, next - 1, false);
    if ((step.flow != FLOW_NEXT && step.flow != FLOW_BRANCH) || (written & sweep->watched))
        sweep->good_until = 0;
    return step.size;
}

static u64 find_start(struct image *image, struct address_range gap, u64 wanted)
{
    struct address_range function;
    bool is_known = image_function_range(image, wanted, &function);
    if (is_known && wanted - function.start < LONGEST_FUNCTION)
        return MAX(function.start, gap.start);
    return MAX(MAX(function.start, gap.start), wanted - MIN(wanted, RUN_UP));
}

void code_rows_add(struct rows *rows, struct module *module, struct address_range gap)
{
    struct sweep sweep = {rows, rows->numbers->arch, module, 0, 0};
    struct code_reader reader = elf_file_code(module->image->file);
    u64 start = find_start(module->image, gap, MAX(gap.start, rows->start));
    u64 length = MIN(gap.end, rows->end) - start;
    AUTO_FREE u8 *code = xalloc(length + INSTRUCTION_MAX_SIZE);
    size_t size = reader.read(reader.context, start, code, length + INSTRUCTION_MAX_SIZE);
    rows_add(rows, gap.start, (struct table_rule){0});
    for (size_t at = 0; at < MIN(size, length);)
        at += add_instruction(&sweep, code + at, size - at, start + at);
}
