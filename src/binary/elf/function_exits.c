#include "binary/elf/function_exits.h"

#include <dwarf.h>

#define LARGEST_FUNCTION (4 * MIB)
#define MOST_PARTS 64
#define LONGEST_STACK_CHECK 8 /* instructions, as is the next */
#define LONGEST_GROWTH 80

struct sweep {
    struct image *image;
    address_ranges *parts;
    struct function_exits *exits;
    u64_vec starts; /* of instructions */
};

static bool decode_at(struct image *image, u64 address, struct instruction *instruction)
{
    struct code_reader reader = elf_file_code(image->file);
    u8 code[INSTRUCTION_MAX_SIZE];
    size_t size = reader.read(reader.context, address, code, sizeof(code));
    return image->file->arch->decode(code, size, address, instruction);
}

static bool contains(const u64_vec *sorted, u64 address)
{
    return sorted->count &&
           bsearch(&address, sorted->items, sorted->count, sizeof(address), compare_u64);
}

static bool is_inside(const address_ranges *parts, u64 address)
{
    vec_each (part, parts)
        if (address >= part->start && address < part->end)
            return true;
    return false;
}

/* False also where the CFI does not say. */
static bool has_frame_at(struct image *image, u64 address)
{
    const struct arch *arch = image->file->arch;
    AUTO_FREE Dwarf_Frame *frame = image_find_frame(image, address);
    Dwarf_Op *rule;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &rule, &count) != 0 || !count)
        return false;
    return count > 1 || rule->atom != DW_OP_bregx || rule->number != arch->sp ||
           rule->number2 != (arch->has_link_register ? 0 : sizeof(u64));
}

/* A stripped file has no name for a function's cold part, but the frame goes with it there. */
static bool add_cold_part(struct sweep *sweep, u64 target)
{
    const struct symbol *symbol = image_find_symbol(sweep->image, target);
    struct address_range part;
    if ((symbol && !strstr(symbol->name, ".cold")) || sweep->parts->count >= MOST_PARTS ||
        !image_function_range(sweep->image, target, &part))
        return false;
    vec_push(sweep->parts, part);
    return true;
}

static void add_jump(struct sweep *sweep, u64 address, u64 target)
{
    if (target && (is_inside(sweep->parts, target) ||
                   (has_frame_at(sweep->image, address) && add_cold_part(sweep, target))))
        vec_push(&sweep->exits->targets, target);
    else if (target || !has_frame_at(sweep->image, address))
        vec_push(&sweep->exits->jumps, address);
}

/* x86's notrack prefix marks a jump through a function's own table. No uprobe may be set on it. */
static bool is_switch(const struct image *image, const u8 *jump)
{
    return image->file->arch == &arch_x86_64 && *jump == 0x3e;
}

static bool sweep_part(struct sweep *sweep, struct address_range part)
{
    struct code_reader reader = elf_file_code(sweep->image->file);
    size_t size = part.end - part.start;
    AUTO_FREE u8 *code = size <= LARGEST_FUNCTION ? xalloc(size + 1) : NULL;
    if (!code || reader.read(reader.context, part.start, code, size) != size)
        return false;
    struct instruction step;
    for (size_t at = 0; at < size; at += step.size) {
        if (!sweep->image->file->arch->decode(code + at, size - at, part.start + at, &step))
            return false;
        vec_push(&sweep->starts, part.start + at);
        if (step.flow == FLOW_RETURN)
            vec_push(&sweep->exits->returns, part.start + at);
        else if ((step.flow == FLOW_JUMP || step.flow == FLOW_BRANCH) &&
                 (step.target || !is_switch(sweep->image, code + at)))
            add_jump(sweep, part.start + at, step.target);
    }
    return true;
}

bool function_exits_find(struct function_exits *exits, struct image *image, address_ranges *parts)
{
    struct sweep sweep = {image, parts, exits, {0}};
    bool is_code = true;
    *exits = (struct function_exits){0};
    for (size_t i = 0; i < parts->count && is_code; i++)
        is_code = sweep_part(&sweep, parts->items[i]);
    vec_sort(&sweep.starts, compare_u64);
    vec_sort(&exits->targets, compare_u64);
    vec_each (target, &exits->targets) /* glibc jumps over a lock prefix when it has one thread */
        is_code &= contains(&sweep.starts, *target) || contains(&sweep.starts, *target - 1);
    vec_deinit(&sweep.starts);
    return is_code;
}

bool function_exits_jump_to(const struct function_exits *exits, u64 address)
{
    return contains(&exits->targets, address);
}

void function_exits_deinit(struct function_exits *exits)
{
    vec_deinit(&exits->returns);
    vec_deinit(&exits->jumps);
    vec_deinit(&exits->targets);
}

static bool follows_call(struct image *image, u64 site)
{
    struct address_range caller;
    struct instruction step = {0};
    if (!image_function_range(image, site - 1, &caller) || site >= caller.end)
        return false;
    while (caller.start < site && decode_at(image, caller.start, &step))
        caller.start += step.size;
    return caller.start == site && step.flow == FLOW_CALL;
}

void function_list_return_sites(struct image *image, u64 entry, size_t most, u64_vec *sites)
{
    vec_each (segment, &image->file->segments) {
        const Elf_Data *data =
            segment->p_type == PT_LOAD && (segment->p_flags & PF_X)
                ? elf_file_data_at(image->file, segment->p_vaddr, segment->p_filesz, ELF_T_BYTE)
                : NULL;
        for (size_t at = 0, next; data && sites->count < most; at += next) {
            if (!(next = image->file->arch->find_way_to((const u8 *)data->d_buf + at,
                                                        data->d_size - at, segment->p_vaddr + at,
                                                        entry)))
                break;
            if (follows_call(image, segment->p_vaddr + at + next))
                vec_push(sites, segment->p_vaddr + at + next);
        }
    }
}

static bool leads_to(struct image *image, u64 address, u64 goal)
{
    struct instruction step = {0};
    for (size_t i = 0; i < LONGEST_GROWTH && (step.flow == FLOW_NEXT || step.flow == FLOW_CALL);
         i++, address += step.size)
        if (!decode_at(image, address, &step))
            return false;
    return step.flow == FLOW_JUMP && step.target == goal;
}

u64 function_skip_stack_check(struct image *image, struct address_range function)
{
    struct instruction step;
    u64 after = function.start, address = function.start;
    for (size_t i = 0; i < LONGEST_STACK_CHECK && decode_at(image, address, &step); i++) {
        address += step.size;
        if (step.flow == FLOW_BRANCH && leads_to(image, step.target, function.start))
            after = address;
        else if (step.flow != FLOW_NEXT)
            break;
    }
    return after;
}
