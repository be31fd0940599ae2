/*
 * A precise sample is put together from two moments: the event, and the interrupt that follows some
 * tens of instructions later. In Linux 6.1 and 6.12 (arch/x86/events/amd/ibs.c and intel/ds.c):
 *
 *                                   pc      other registers    stack bytes   kernel's chain
 *     IBS; PEBS before Ice Lake     event   interrupt          interrupt     interrupt
 *     adaptive PEBS                 event   just after event   interrupt     interrupt
 *
 * Nothing in a sample says which it is, and earlier kernels give the first on any CPU. So each pc
 * that may go with the registers is tried, and no return address is taken on trust:
 *
 * 1. The interrupt's, which leads the user part of the kernel's chain. perf does not ask for that.
 *    The walk gives the stack of the interrupt, and the event's function is sought in it.
 * 2. The one after the event's instruction, and then the event's own. These also serve in the first
 *    case, if sp has come back to where it was.
 *
 * A wrong pc can still pick up a real return address, of another frame. So the call that it follows
 * is weighed as well, and where nothing speaks for either of two walks that differ, both are
 * dropped.
 */
#include "unwind/precise.h"

#include "base/text.h"
#include "binary/elf/image.h"
#include "event/chain.h"
#include "unwind/walk.h"

#define STUB_SUFFIX "@plt"

/* An instruction that was running, and its function. */
struct leaf {
    struct walked_frame frame;
    struct address_range function; /* as offsets in its module; empty if unknown */
    const char *name;              /* "" if unknown */
};

/* What a call says about whether it led to a leaf. */
enum evidence {
    EVIDENCE_AGAINST,
    EVIDENCE_NONE,
    EVIDENCE_FOR,
};

/* NULL unless the module is a file of code that can be read. */
static struct image *image_at(struct module *module, u64 offset, u64 *address)
{
    struct image *image = module ? module_image(module) : NULL;
    return image && image->file->arch && elf_file_address_of(image->file, offset, address) ? image
                                                                                           : NULL;
}

static const struct symbol *symbol_at(struct module *module, u64 offset)
{
    u64 address;
    struct image *image = image_at(module, offset, &address);
    return image ? image_find_symbol(image, address) : NULL;
}

static struct leaf leaf_at(const struct address_space *space, u64 pc)
{
    const struct map *map = address_space_find(space, pc);
    if (!map)
        return (struct leaf){{.address = pc, .offset = pc, .kind = FRAME_UNKNOWN}, .name = ""};
    u64 offset = map_offset_of(map, pc), address;
    enum frame_kind kind = map->module->key.kind == MODULE_JIT ? FRAME_JIT : FRAME_NATIVE;
    struct leaf leaf = {{.address = pc, .module = map->module, .offset = offset, .kind = kind},
                        .name = ""};
    struct image *image = image_at(map->module, offset, &address);
    struct address_range range;
    if (!image || !image_function_range(image, address, &range))
        return leaf;
    const struct symbol *symbol = image_find_symbol(image, address);
    leaf.name = symbol ? symbol->name : "";
    if (symbol && text_ends(symbol->name, STUB_SUFFIX)) /* CFI has all stubs as one function */
        range = (struct address_range){symbol->start, symbol->start + symbol->size};
    leaf.function =
        (struct address_range){range.start - address + offset, range.end - address + offset};
    return leaf;
}

static bool leaf_holds(const struct leaf *leaf, const struct module *module, u64 offset)
{
    return module == leaf->frame.module && offset >= leaf->function.start &&
           offset < leaf->function.end;
}

/* Where the call that `caller` is making goes straight to, or 0. */
static u64 target_of(struct walker *walker, const struct walked_frame *caller,
                     const struct leaf *leaf)
{
    return call_target(&walker->calls, (struct code_place){caller->module, caller->offset + 1},
                       (struct code_place){leaf->frame.module, leaf->frame.offset});
}

/* For the frames of a walk that began at `leaf`. */
static enum evidence weigh(struct walker *walker, const struct leaf *leaf,
                           const walked_frame_vec *frames)
{
    const struct walked_frame *caller = &frames->items[1];
    if (frames->count == 1 || caller->kind == FRAME_SIGNAL)
        return EVIDENCE_NONE;
    u64 target = target_of(walker, caller, leaf);
    if (!target) /* a function seldom calls itself through a pointer, but often its callees */
        return leaf_holds(leaf, caller->module, caller->offset) ? EVIDENCE_AGAINST : EVIDENCE_NONE;
    if (leaf_holds(leaf, caller->module, target))
        return EVIDENCE_FOR;
    const struct symbol *called = symbol_at(caller->module, target);
    bool is_stub = text_ends(leaf->name, STUB_SUFFIX);
    if (!called || !text_ends(called->name, STUB_SUFFIX))
        return !is_stub && call_check(&walker->calls,
                                      (struct code_place){caller->module, caller->offset + 1},
                                      (struct code_place){leaf->frame.module,
                                                          leaf->frame.offset}) == CALL_BY_JUMP
                   ? EVIDENCE_FOR
                   : EVIDENCE_AGAINST;
    if (text_starts(called->name, leaf->name) &&
        text_equal(called->name + strlen(leaf->name), STUB_SUFFIX))
        return EVIDENCE_FOR;
    /* In another module it may have an alias, or be one of several that the loader chose from. */
    return is_stub || caller->module == leaf->frame.module ? EVIDENCE_AGAINST : EVIDENCE_NONE;
}

/* Whether the leaf's function has this frame, or had it before it jumped to another function. */
static bool owns_frame(struct walker *walker, const struct leaf *leaf,
                       const walked_frame_vec *frames, size_t index)
{
    const struct walked_frame *frame = &frames->items[index], *caller = frame + 1;
    if (frame->address == leaf->frame.address || leaf_holds(leaf, frame->module, frame->offset))
        return true;
    return index + 1 < frames->count && frame->kind != FRAME_SIGNAL && leaf->function.end &&
           caller->module == leaf->frame.module &&
           leaf_holds(leaf, caller->module, target_of(walker, caller, leaf));
}

/* Puts the leaf in place of the frame at `index` and all below it. */
static void set_leaf(walked_frame_vec *frames, size_t index, const struct leaf *leaf)
{
    vec_remove(frames, 0, index);
    frames->items[0] = leaf->frame;
}

static enum walk_end cut_at(const struct leaf *leaf, walked_frame_vec *frames)
{
    frames->count = 0;
    vec_push(frames, leaf->frame);
    return WALK_CUT_PRECISE;
}

static enum walk_end join(struct walker *walker, const struct leaf *leaf, walked_frame_vec *frames,
                          enum walk_end end)
{
    for (size_t i = 0; i < frames->count; i++)
        if (owns_frame(walker, leaf, frames, i)) {
            set_leaf(frames, i, leaf);
            return end;
        }
    return cut_at(leaf, frames);
}

/* Whether a walk bears out the pc that it began with. */
static bool is_borne_out(enum walk_end end, const walked_frame_vec *frames)
{
    return walk_family(end) != WALK_CUT_BAD_FRAME && (frames->count > 1 || !walk_is_cut(end));
}

/* Makes the pc of `start` agree with registers that are from just after its instruction. */
static bool step_over(const struct arch *arch, const struct leaf *leaf, struct walk_start *start)
{
    u64 address;
    u8 code[INSTRUCTION_MAX_SIZE];
    struct instruction instruction;
    struct image *image = image_at(leaf->frame.module, leaf->frame.offset, &address);
    if (!image)
        return false;
    struct code_reader reader = elf_file_code(image->file);
    size_t size = reader.read(reader.context, address, code, sizeof(code));
    if (!image->file->arch->decode(code, size, address, &instruction))
        return false;
    if (instruction.flow == FLOW_NEXT) {
        start->frame.pc += instruction.size;
        return true;
    }
    if (instruction.flow != FLOW_CALL || start->stack_size < WORD)
        return false;
    /* A call leaves the function, so its push is undone instead. */
    start->frame.values[arch->sp] += WORD;
    start->stack += WORD;
    start->stack_size -= WORD;
    return true;
}

static bool walks_well(struct walker *walker, const struct leaf *leaf,
                       const struct walk_start *start, walked_frame_vec *frames, enum walk_end *end)
{
    *end = walk_stack(walker, start, frames);
    set_leaf(frames, 0, leaf);
    return is_borne_out(*end, frames) && weigh(walker, leaf, frames) != EVIDENCE_AGAINST;
}

static enum walk_end walk_from_event(struct walker *walker, const struct leaf *leaf,
                                     struct walk_start start, bool has_run,
                                     walked_frame_vec *frames)
{
    enum walk_end end;
    start.chain.count = 0;
    struct walk_start after = start;
    if (leaf->frame.kind == FRAME_JIT) /* there is no code to check its caller by */
        return cut_at(leaf, frames);
    if ((has_run && step_over(walker->rules.arch, leaf, &after) &&
         walks_well(walker, leaf, &after, frames, &end)) ||
        walks_well(walker, leaf, &start, frames, &end))
        return end;
    return walk_family(end) == WALK_CUT_NO_RULE && frames->count == 1 ? end : cut_at(leaf, frames);
}

static bool have_same_callers(const walked_frame_vec *left, const walked_frame_vec *right)
{
    return left->count == right->count && left->items[1].address == right->items[1].address;
}

enum walk_end walk_precise_stack(struct walker *walker, const struct walk_start *start,
                                 bool has_run, walked_frame_vec *frames)
{
    struct leaf leaf = leaf_at(start->space, start->frame.pc);
    /* The thread entered the kernel before the interrupt, whose registers are not the user's. */
    if (address_cpu_mode(start->frame.values[walker->rules.arch->sp]) == PERF_RECORD_MISC_KERNEL)
        return cut_at(&leaf, frames);
    struct walk_start at_event = *start;
    at_event.is_doubtful = true;
    if (!start->chain.count)
        return walk_from_event(walker, &leaf, at_event, has_run, frames);

    struct walk_start at_interrupt = at_event;
    at_interrupt.frame.pc = words_at(start->chain, 0);
    enum walk_end end = walk_stack(walker, &at_interrupt, frames);
    if (!is_borne_out(end, frames))
        return walk_from_event(walker, &leaf, at_event, has_run, frames);
    /* Where JIT functions end is known only once they have names, so the reader joins those. */
    if (leaf.frame.kind == FRAME_JIT)
        return end;
    struct leaf interrupted = leaf_at(start->space, at_interrupt.frame.pc);
    bool is_sure = interrupted.frame.address == leaf.frame.address ||
                   weigh(walker, &interrupted, frames) == EVIDENCE_FOR;
    end = join(walker, &leaf, frames, end);
    if (is_sure)
        return end;

    walked_frame_vec *other = &walker->second_opinion;
    enum walk_end other_end = walk_from_event(walker, &leaf, at_event, has_run, other);
    if (other->count == 1 || have_same_callers(frames, other))
        return end;
    if (weigh(walker, &leaf, other) != EVIDENCE_FOR)
        return cut_at(&leaf, frames);
    frames->count = 0;
    vec_each (frame, other)
        vec_push(frames, *frame);
    return other_end;
}
