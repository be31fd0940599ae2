#include "runtime/node/v8_frames.h"

#include "runtime/node/v8_code.h"
#include "runtime/node/v8_functions.h"
#include "runtime/vm/vm_walk.h"

#define MARKER_SLOT (-1)
#define EXIT_TARGET_SLOT 3 /* the builtin in C++ that an exit frame calls */
#define LAST_ENTRY_MARKER 4
#define REGEXP_SAVED_WORDS 10
#define LONGEST_PROLOGUE 128
#define MISS_TIME (200 * MILLISECOND)
#define MOST_MISSES 65536
#define PAGE (4 * KIB)

enum spot_facts {
    FOLLOWS_CALL = 1,
    FOLLOWS_NO_CALL,
};

static bool is_builtin_code(const struct v8 *v8, const struct map *map, u64 address)
{
    const struct module *own = v8->vm.setup.module;
    if (map->module != own)
        return false;
    address = provider_address_of(own->names, map_offset_of(map, address));
    return address >= v8->build->builtins.start && address < v8->build->builtins.end;
}

static bool has_marker(struct walk *walk, u64 *marker)
{
    return vm_walk_slot(walk, walk->frame, MARKER_SLOT, marker) && !(*marker & 1);
}

/* WebAssembly's code is not in the heap, and to look for it there takes long. */
static struct js_code *find_generated(struct v8 *v8, struct walk *walk, u64 address)
{
    struct vm_code *code = vm_known_code(&v8->vm, address);
    u64 marker;
    if (code)
        return (struct js_code *)code;
    const struct v8_miss *miss = table_find(&v8->misses, address / PAGE);
    if (miss && miss->time + MISS_TIME > v8->vm.time)
        return NULL;
    if (v8->misses.count > MOST_MISSES)
        table_deinit(&v8->misses);
    if (!(code = vm_find_code(&v8->vm, address)) && has_marker(walk, &marker))
        table_get(&v8->misses, address / PAGE)->time = v8->vm.time;
    return (struct js_code *)code;
}

/* On x86-64, baseline code starts by calling a builtin that builds its frame. */
static bool awaits_its_frame(struct v8 *v8, struct js_code *code, u64 pc)
{
    struct vm_code_view view = {&v8->vm, &code->code};
    struct frame_outlook first;
    if (code->tier != TIER_BASELINE || pc > code->code.start + LONGEST_PROLOGUE)
        return false;
    frame_outlook_take(
        v8->vm.setup.arch,
        &(struct outlook_query){vm_code_reader(&view), code->code.start, true, false}, &first);
    return first.end == OUTLOOK_CALLS && pc <= first.last_pc;
}

/* The ways out of code that has no frame at `pc`. */
static void study_ways(struct v8 *v8, struct js_code *code, u64 pc)
{
    const struct arch *arch = v8->vm.setup.arch;
    struct vm_code_view view = {&v8->vm, &code->code};
    struct frame_outlook ahead;
    for (int takes_branch = 0; takes_branch <= 1; takes_branch++) {
        frame_outlook_take(
            arch, &(struct outlook_query){vm_code_reader(&view), pc, true, takes_branch}, &ahead);
        if (ahead.end != OUTLOOK_GOES_ON)
            break;
    }
    struct frame_trace now = frame_trace_at_start();
    if (ahead.end == OUTLOOK_SETS_FP)
        vec_push(&code->code.ways, way_out_by_fp(arch, &ahead.trace));
    if (ahead.end == OUTLOOK_RETURNS || ahead.end == OUTLOOK_JUMPS)
        vec_push(&code->code.ways, way_out_with_no_frame(arch, &ahead.trace));
    if (ahead.end == OUTLOOK_RETURNS || ahead.end == OUTLOOK_SETS_FP ||
        awaits_its_frame(v8, code, pc) ||
        (code->tier == TIER_BUILTIN &&
         (ahead.end == OUTLOOK_JUMPS || ahead.end == OUTLOOK_GOES_ON)))
        vec_push(&code->code.ways, way_out_with_no_frame(arch, &now));
}

static struct vm_spot *spot_of(struct v8 *v8, struct js_code *code, const struct frame *frame)
{
    bool is_new;
    struct vm_spot *spot = vm_spot_of(&code->code, frame, &is_new);
    if (!is_new)
        return spot;
    if (frame->interrupted)
        study_ways(v8, code, frame->pc);
    vm_spot_close(&code->code, spot);
    return spot;
}

static u64 slot_at(struct walk *walk, i32 offset)
{
    u64 value;
    return vm_walk_slot(walk, walk->frame, offset / WORD, &value) ? value : 0;
}

static u64 register_of(struct walk *walk, i32 number)
{
    /* V8 numbers those of x86-64 as its instructions do, and DWARF does not. */
    static const u8 x86_64[] = {0, 2, 1, 3, 7, 6, 4, 5};
    u64 dwarf =
        walk->arch == &arch_x86_64 && (u32)number < sizeof(x86_64) ? x86_64[number] : (u64)number;
    u64 value;
    return frame_get(walk->frame, walk->memory, dwarf, &value) ? value : 0;
}

static void add_compiled(struct v8 *v8, struct walk *walk, struct js_code *code, bool has_frame)
{
    u64 bytecode = has_frame ? slot_at(walk, v8->layout->fp_bytecode) : 0;
    u64 closure = has_frame ? slot_at(walk, v8->layout->fp_function) : 0;
    if (!closure && walk->frame->interrupted) /* it is being called */
        closure = register_of(walk, v8->layout->closure_register);
    if (!js_code_confirm(v8, code, bytecode ? bytecode : code->owner, closure) ||
        !vm_vouches(&v8->vm, &code->code.age)) {
        vm_walk_add_gone(&v8->vm, walk);
        return;
    }
    walked_frame_vec *frames = &code->code.frames;
    struct vm_spot *spot = spot_of(v8, code, walk->frame);
    if (!spot->frame_count) {
        spot->first_frame = (u32)frames->count;
        js_code_describe(v8, code, walk->frame, frames);
        spot->frame_count = (u32)frames->count - spot->first_frame;
    }
    vm_walk_add(walk, frames->items + spot->first_frame, spot->frame_count);
}

/* Returns false if it is not the interpreter's frame. */
static bool add_interpreted(struct v8 *v8, struct walk *walk, u64 closure)
{
    const struct v8_layout *layout = v8->layout;
    u64 bytecode = slot_at(walk, layout->fp_bytecode), offset = slot_at(walk, layout->fp_offset);
    const struct found_function *found = v8_find_by_bytecode(v8, bytecode, closure);
    if (!found || !vm_vouches(&v8->vm, &found->age)) {
        bool is_lost = found || (v8_is_object(bytecode) && v8_is_smi(offset) &&
                                 v8_type(v8, bytecode) == layout->bytecode_type);
        if (is_lost)
            vm_walk_add_gone(&v8->vm, walk);
        return is_lost;
    }
    /* The frame's offset is only that of its last call. Both count from the pointer. */
    u64 first = (u64)layout->bytecode_data - 1,
        at = v8_is_smi(offset) ? (u64)v8_smi(offset) : first;
    if (v8->leaf_bytecode == bytecode && v8->leaf_offset - first < found->bytecode_size)
        at = v8->leaf_offset;
    struct walked_frame frame = v8_frame_at(
        v8, &found->function, position_at(&found->positions, (u32)(at - MIN(at, first))));
    vm_walk_add(walk, &frame, 1);
    return true;
}

/* For code that does not say which function it runs. */
static void add_by_frame(struct v8 *v8, struct walk *walk)
{
    u64 marker = 1, closure = 0;
    if (has_marker(walk, &marker) && marker == (u64)v8->layout->builtin_exit << 1)
        closure = slot_at(walk, EXIT_TARGET_SLOT * WORD);
    else if (marker & 1 &&
             add_interpreted(v8, walk, closure = slot_at(walk, v8->layout->fp_function)))
        return;
    const struct found_function *found = v8_find_by_shared(v8, v8_shared_of(v8, closure));
    if (!found || !found->function.frame.module)
        return;
    /* Nothing vouches for a script's closure here. A frame that is being built is its caller's
     * time. */
    if (!found->function.script)
        vm_walk_add(walk, &found->function.frame, 1);
    else if (!walk->frame->interrupted || walk->map->module->key.kind == MODULE_JIT)
        vm_walk_add_gone(&v8->vm, walk);
}

static bool is_return_address(struct v8 *v8, struct walk *walk)
{
    const struct map *map = walk->caller_map;
    u64 pc = walk->caller->pc;
    if (map->module->key.kind != MODULE_JIT && !is_builtin_code(v8, map, pc))
        return walk_check_return(walk, map, pc) != CALL_IMPOSSIBLE;
    struct js_code *code = map->module->key.kind == MODULE_JIT
                               ? (struct js_code *)vm_known_code(&v8->vm, pc)
                               : v8->builtins;
    struct vm_spot *spot = code ? spot_of(v8, code, walk->caller) : NULL;
    if (spot && !spot->facts)
        spot->facts = vm_follows_call(&v8->vm, pc) ? FOLLOWS_CALL : FOLLOWS_NO_CALL;
    return spot ? spot->facts == FOLLOWS_CALL : vm_follows_call(&v8->vm, pc);
}

static bool leave_frameless(struct v8 *v8, struct walk *walk, struct js_code *code)
{
    struct vm_spot spot = *spot_of(v8, code, walk->frame);
    for (u32 i = 0; i < spot.way_count; i++)
        if (vm_walk_follow(walk, &code->code.ways.items[spot.first_way + i]) &&
            is_return_address(v8, walk))
            return true;
    return false;
}

/* On ARM64 it saves registers over fp: after the usual pair, or in older V8s before it. */
static bool leave_regexp(struct v8 *v8, struct walk *walk)
{
    u8 fp = walk->arch->fp;
    for (int pair = 0; pair <= REGEXP_SAVED_WORDS; pair += REGEXP_SAVED_WORDS) {
        struct way_out way = {{TRACED_LOADED, fp, (pair + 1) * WORD},
                              {TRACED_SUM, fp, (REGEXP_SAVED_WORDS + 2) * WORD},
                              {TRACED_LOADED, fp, pair * WORD}};
        if (vm_walk_follow(walk, &way) && is_return_address(v8, walk))
            return true;
    }
    return false;
}

enum guidance v8_step(struct vm *vm, struct walk *walk)
{
    struct v8 *v8 = (struct v8 *)vm;
    u64 address = frame_address(walk->frame), marker = 1;
    bool is_generated = walk->map->module->key.kind == MODULE_JIT;
    if (!is_generated && !is_builtin_code(v8, walk->map, address))
        return GUIDE_DECLINES;
    struct js_code *code = is_generated ? find_generated(v8, walk, address) : v8->builtins;
    bool is_entry = has_marker(walk, &marker) && marker && marker <= LAST_ENTRY_MARKER;
    /* With a link register, an entry's frame pointer does not tell where its frame ends. */
    if ((!code && !(marker & 1)) ||
        (is_entry && walk->arch->has_link_register && !walk->frame->interrupted))
        return GUIDE_DECLINES;
    bool has_no_frame = code && walk->frame->interrupted && leave_frameless(v8, walk, code);
    if (walk->frames->count != 1 || walk->frame->interrupted)
        v8->leaf_bytecode = 0;
    vm_walk_add_own(walk);
    if (code && code->tier != TIER_BUILTIN)
        add_compiled(v8, walk, code, !has_no_frame);
    else if (!has_no_frame)
        add_by_frame(v8, walk);
    if (has_no_frame) {
        v8->leaf_bytecode = register_of(walk, v8->layout->bytecode_register);
        v8->leaf_offset = register_of(walk, v8->layout->offset_register);
        return GUIDE_HAS_STEPPED;
    }
    bool saves_over_fp = code && code->tier == TIER_REGEXP && walk->arch->has_link_register;
    bool has_left = saves_over_fp ? leave_regexp(v8, walk) : vm_walk_follow_fp(walk);
    return has_left ? GUIDE_HAS_STEPPED : GUIDE_IS_LOST;
}
