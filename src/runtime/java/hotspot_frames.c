#include "runtime/java/hotspot_frames.h"

#include "base/text.h"
#include "runtime/java/hotspot_methods.h"
#include "runtime/java/hotspot_scopes.h"
#include "runtime/vm/vm_walk.h"

#define SENDER_SLOT (-1)
#define METHOD_SLOT (-3)
#define MONITOR_ENTER 0xc2
#define FP_SEARCH_WORDS 128

enum spot_facts {
    IS_RETURNED_TO = 1,
    IS_EXACT = 2,     /* the compiler has noted it */
    BUILDS_FRAME = 4, /* the interpreter has not yet set fp for the method that it enters */
};

/* The interpreter's, by their DWARF numbers. */
struct conventions {
    u8 method, sender_sp, bytecode;
    int bytecode_slot;
};

static struct conventions conventions_of(const struct hotspot *java)
{
    return java->vm.setup.arch == &arch_arm64
               ? (struct conventions){12, java->major >= 20 ? 19 : 13, 22, -9}
               : (struct conventions){3, 13, 13, -8};
}

static struct frame_outlook look_ahead(struct hotspot *java, struct blob *blob, u64 pc,
                                       bool takes_branch)
{
    struct vm_code_view view = {&java->vm, &blob->code};
    struct outlook_query query = {vm_code_reader(&view), pc, blob->kind == BLOB_INTERPRETER,
                                  takes_branch};
    struct frame_outlook outlook;
    frame_outlook_take(java->vm.setup.arch, &query, &outlook);
    return outlook;
}

/* Only a way by which the frame is not yet there, or is gone. */
static void study_interpreter(struct hotspot *java, struct blob *blob, struct vm_spot *spot, u64 pc)
{
    const struct arch *arch = java->vm.setup.arch;
    struct frame_outlook ahead = look_ahead(java, blob, pc, false);
    struct frame_trace now = frame_trace_at_start();
    if (ahead.end == OUTLOOK_SETS_FP) {
        struct way_out way = arch->has_link_register ? way_out_with_no_frame(arch, &now)
                                                     : way_out_by_fp(arch, &ahead.trace);
        way.sp = now.registers[conventions_of(java).sender_sp];
        vec_push(&blob->code.ways, way);
        spot->facts |= BUILDS_FRAME;
    } else if (ahead.end == OUTLOOK_RETURNS) {
        vec_push(&blob->code.ways, way_out_with_no_frame(arch, &ahead.trace));
    } else if (ahead.end == OUTLOOK_JUMPS && ahead.trace.destination.kind) {
        vec_push(&blob->code.ways, way_out_by_jump(arch, &ahead.trace));
    }
}

static void add_way_ahead(struct hotspot *java, struct blob *blob, u64 pc, bool takes_branch)
{
    const struct arch *arch = java->vm.setup.arch;
    struct frame_outlook ahead = look_ahead(java, blob, pc, takes_branch);
    struct way_out way = way_out_with_no_frame(arch, &ahead.trace);
    bool is_dispatch = ahead.end == OUTLOOK_JUMPS && !blob->frame_size;
    if (is_dispatch && blob->kind == BLOB_ADAPTER)
        way.sp = ahead.trace.registers[conventions_of(java).sender_sp];
    if (ahead.end == OUTLOOK_RETURNS || is_dispatch)
        vec_push(&blob->code.ways, way);
    else if (blob->frame_size)
        vec_push(&blob->code.ways, way_out_by_size(arch, &ahead.trace, blob->frame_size));
}

static void study_ways(struct hotspot *java, struct blob *blob, const struct frame *frame)
{
    const struct arch *arch = java->vm.setup.arch;
    struct frame_trace now = frame_trace_at_start();
    bool is_method = blob->kind == BLOB_METHOD;
    bool has_no_frame = is_method ? frame->pc >= blob->stubs : blob->kind == BLOB_DISPATCH;
    if (frame->interrupted && has_no_frame)
        vec_push(&blob->code.ways, way_out_with_no_frame(arch, &now));
    /* A caller too may have pushed something, or aligned its stack, and undo that next. */
    add_way_ahead(java, blob, frame->pc, false);
    add_way_ahead(java, blob, frame->pc, true);
    if (blob->frame_size)
        vec_push(&blob->code.ways, way_out_by_size(arch, &now, blob->frame_size));
    if (blob->kind == BLOB_STUB)
        vec_push(&blob->code.ways, way_out_by_fp(arch, &now));
    if (frame->interrupted && !has_no_frame)
        vec_push(&blob->code.ways, way_out_with_no_frame(arch, &now));
}

static void study(struct hotspot *java, struct blob *blob, struct vm_spot *spot,
                  const struct frame *frame)
{
    struct vm_code *code = &blob->code;
    struct frame_trace now = frame_trace_at_start();
    if (!frame->interrupted && hotspot_describe_noted(java, blob, frame->pc, &code->frames)) {
        spot->facts = IS_RETURNED_TO | IS_EXACT;
        vec_push(&code->ways, way_out_by_size(java->vm.setup.arch, &now, blob->frame_size));
        return;
    }
    if (!frame->interrupted && !vm_follows_call(&java->vm, frame->pc))
        return;
    spot->facts = frame->interrupted ? 0 : IS_RETURNED_TO;
    /* A sample's time is mostly that of the instruction before. */
    if (!hotspot_describe_noted(java, blob, frame->pc, &code->frames))
        hotspot_describe(&java->vm, code, frame->pc, &code->frames);
    study_ways(java, blob, frame);
}

static const struct vm_spot *spot_of(struct hotspot *java, struct blob *blob,
                                     const struct frame *frame)
{
    bool is_new;
    struct vm_spot *spot = vm_spot_of(&blob->code, frame, &is_new);
    if (!is_new)
        return spot;
    if (blob->kind == BLOB_INTERPRETER)
        study_interpreter(java, blob, spot, frame->pc);
    else
        study(java, blob, spot, frame);
    vm_spot_close(&blob->code, spot);
    return spot;
}

/* A frame whose code has been given up returns to a handler, and keeps its real address. */
static struct blob *blob_of(struct hotspot *java, struct walk *walk, struct frame *frame)
{
    struct blob *blob = (struct blob *)vm_find_code(&java->vm, frame->pc);
    if (!blob || frame->interrupted ||
        (frame->pc != blob->deopt_handlers[0] && frame->pc != blob->deopt_handlers[1]))
        return blob;
    u64 place = frame->values[walk->arch->sp] + (u64)(i64)blob->orig_pc_offset;
    return stack_memory_read(walk->memory, place, &frame->pc) && frame->pc > blob->code.start &&
                   frame->pc < blob->code.end
               ? blob
               : NULL;
}

static const struct java_method *method_in(struct hotspot *java, struct walk *walk,
                                           const struct frame *frame)
{
    u64 address;
    return vm_walk_slot(walk, frame, METHOD_SLOT, &address) ? hotspot_find_method(java, address)
                                                            : NULL;
}

/* A virtual thread's callers may have been left in the heap, and then it returns to this. */
static bool is_return_barrier(const struct blob *blob)
{
    return blob->kind == BLOB_STUB && strcasestr(blob->code.name, "cont") &&
           strcasestr(blob->code.name, "barrier");
}

static bool is_caller(struct hotspot *java, struct walk *walk, const struct blob *callee)
{
    struct frame *caller = walk->caller;
    if (walk->caller_map->module->key.kind != MODULE_JIT)
        return callee->kind == BLOB_STUB &&
               walk_check_return(walk, walk->caller_map, caller->pc) != CALL_IMPOSSIBLE;
    struct blob *blob = blob_of(java, walk, caller);
    if (blob && blob->kind == BLOB_INTERPRETER)
        return method_in(java, walk, caller) || vm_has_ended(&java->vm);
    return blob &&
           (is_return_barrier(blob) || (spot_of(java, blob, caller)->facts & IS_RETURNED_TO));
}

/* The spot is a copy, as a recursion adds to the same code. */
static bool follow_any(struct hotspot *java, struct walk *walk, const struct blob *blob,
                       struct vm_spot spot)
{
    for (u32 i = 0; i < spot.way_count; i++) {
        struct way_out way = blob->code.ways.items[spot.first_way + i];
        if (vm_walk_follow(walk, &way) && is_caller(java, walk, blob))
            return true;
    }
    return false;
}

static u64 register_of(struct walk *walk, u8 number)
{
    u64 value;
    return walk->frame->interrupted && frame_get(walk->frame, walk->memory, number, &value) ? value
                                                                                            : 0;
}

/* /proc gives a blocked thread no fp, and the native code below need not have saved it. */
static void find_frame_pointer(struct hotspot *java, struct walk *walk)
{
    u64 sender, fp = walk_sp(walk);
    for (unsigned i = 0; i < FP_SEARCH_WORDS; i++, fp += WORD) {
        frame_set(walk->frame, walk->arch->fp, fp);
        if (vm_walk_slot(walk, walk->frame, SENDER_SLOT, &sender) && sender > fp &&
            sender - fp < MIB && method_in(java, walk, walk->frame))
            return;
    }
    walk->frame->known &= ~BIT(walk->arch->fp);
}

static void add_interpreted(struct walk *walk, const struct java_method *method, u64 bytecode,
                            bool is_leaf)
{
    struct walked_frame frame = java_method_frame(method, bytecode - method->bytecodes);
    if (method->is_hidden && !is_leaf)
        return;
    vm_walk_add_own(walk);
    vm_walk_add(walk, &frame, 1);
}

/* Returns false if the frame is whole after all. */
static bool leave_unbuilt(struct hotspot *java, struct walk *walk, struct blob *blob)
{
    struct vm_spot spot = *spot_of(java, blob, walk->frame);
    if (!follow_any(java, walk, blob, spot))
        return false;
    const struct java_method *method =
        spot.facts & BUILDS_FRAME
            ? hotspot_find_method(java, register_of(walk, conventions_of(java).method))
            : NULL;
    if (method)
        add_interpreted(walk, method, method->bytecodes, true);
    else
        vm_walk_add_own(walk);
    return true;
}

/* The interpreter has already gone on to the next bytecode when it calls the runtime for that. */
static bool is_entering_monitor(const struct hotspot *java, const struct walk *walk, u64 bytecode)
{
    return walk->frames->count && vec_last(walk->frames)->module == java->vm.setup.module &&
           vm_number(&java->vm, bytecode - 1, 1) == MONITOR_ENTER;
}

static enum guidance leave_interpreted(struct hotspot *java, struct walk *walk, struct blob *blob)
{
    struct conventions usual = conventions_of(java);
    u8 fp = walk->arch->fp;
    u64 address, bytecode = register_of(walk, usual.bytecode), sender;
    if (walk->frame->interrupted && leave_unbuilt(java, walk, blob))
        return GUIDE_HAS_STEPPED;
    if (!(walk->frame->known & BIT(fp)))
        find_frame_pointer(java, walk);
    if (!vm_walk_slot(walk, walk->frame, METHOD_SLOT, &address))
        address = register_of(walk, usual.method);
    const struct java_method *method = hotspot_find_method(java, address);
    if (method) {
        if (bytecode - method->bytecodes >= method->size &&
            !vm_walk_slot(walk, walk->frame, usual.bytecode_slot, &bytecode))
            bytecode = method->bytecodes;
        bytecode -= is_entering_monitor(java, walk, bytecode);
        add_interpreted(walk, method, bytecode, !walk->frames->count);
    } else {
        vm_walk_add_own(walk);
        if (!vm_has_ended(&java->vm))
            return GUIDE_IS_LOST;
        vm_walk_add_gone(&java->vm, walk);
    }
    struct way_out way = {
        {TRACED_LOADED, fp, WORD}, {TRACED_LOADED, fp, SENDER_SLOT * WORD}, {TRACED_LOADED, fp, 0}};
    /* On ARM64 a frame may lie in what its interpreted caller had set aside and did not fill. */
    if (!vm_walk_slot(walk, walk->frame, SENDER_SLOT, &sender))
        way.sp = (struct traced_value){TRACED_SUM, usual.sender_sp, 0};
    else if (frame_get(walk->frame, walk->memory, fp, &address) && sender <= address)
        way.sp = (struct traced_value){TRACED_SUM, fp, 2 * WORD};
    return vm_walk_follow(walk, &way) && is_caller(java, walk, blob) ? GUIDE_HAS_STEPPED
                                                                     : GUIDE_IS_LOST;
}

/* A stub or glue is shown only where it runs itself. */
static void add_compiled(struct hotspot *java, struct walk *walk, const struct blob *blob,
                         struct vm_spot spot)
{
    bool is_leaf = !walk->frames->count;
    if (spot.frame_count || is_leaf)
        vm_walk_add_own(walk);
    if (spot.frame_count) {
        vm_walk_add(walk, blob->code.frames.items + spot.first_frame, spot.frame_count);
    } else if (is_leaf && blob->kind != BLOB_METHOD) {
        struct walked_frame stub =
            machine_builtin_frame(java->vm.setup.machine, LANGUAGE_JAVA, blob->code.name);
        vm_walk_add(walk, &stub, 1);
    } else if (is_leaf) {
        const struct java_method *glue = hotspot_find_method(java, blob->method);
        vm_walk_add(walk, glue ? &glue->frame : NULL, glue != NULL);
    }
}

static enum guidance step(struct hotspot *java, struct walk *walk)
{
    struct blob *blob =
        walk->map->module->key.kind == MODULE_JIT ? blob_of(java, walk, walk->frame) : NULL;
    if (!blob)
        return GUIDE_DECLINES;
    if (blob->kind == BLOB_INTERPRETER)
        return leave_interpreted(java, walk, blob);
    if (!walk->frame->interrupted && is_return_barrier(blob))
        return GUIDE_ENDS_IN_HEAP;
    struct vm_spot spot = *spot_of(java, blob, walk->frame);
    bool is_leaf = !walk->frames->count;
    add_compiled(java, walk, blob, spot);
    if (!(spot.facts & IS_EXACT))
        java->sure_frames = walk->frames->count;
    if (!follow_any(java, walk, blob, spot))
        return GUIDE_IS_LOST;
    /* A stub that native code calls, on a compiler's thread for one, is no frame of Java. */
    if (is_leaf && walk->caller_map->module->key.kind != MODULE_JIT)
        walk->frames->count = 1;
    return GUIDE_HAS_STEPPED;
}

/* A wrong way out may find an old return address, and lead through a few old frames. */
enum guidance hotspot_step(struct vm *vm, struct walk *walk)
{
    struct hotspot *java = (struct hotspot *)vm;
    bool is_interrupted = walk->frame->interrupted;
    if (!walk->frames->count)
        java->sure_frames = SIZE_MAX;
    enum guidance guidance = step(java, walk);
    if (is_interrupted && guidance)
        java->sure_frames = walk->frames->count;
    if (guidance == GUIDE_IS_LOST && vm_has_ended(vm))
        return GUIDE_IS_TOO_LATE;
    if (guidance == GUIDE_IS_LOST && !walk->memory->ran_out && !walk->memory->live_words)
        walk->frames->count = MIN(walk->frames->count, MAX(java->sure_frames, 1));
    return guidance;
}
