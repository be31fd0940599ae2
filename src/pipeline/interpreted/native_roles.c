#include "pipeline/interpreted/native_roles.h"

#include "runtime/interpreter/builtin_jumps.h"

static bool calls_by_pointer(const struct roster_entry *entry, const struct walked_frame *caller)
{
    return caller && caller->module == entry->module &&
           pointer_calls_include(entry->code->pointer_calls, caller->address + 1 - entry->bias);
}

static struct native_frame own_frame(const struct roster_entry *entry, struct namer *namer,
                                     const struct walked_frame *frame,
                                     const struct walked_frame *caller)
{
    const struct interpreter_code *code = entry->code;
    u64 address = frame->address - entry->bias;
    if (loops_include(code, address))
        return (struct native_frame){.frame = *frame, .role = NATIVE_LOOP};
    size_t before = vec_count_up_to(&code->builtins, start, address);
    const struct builtin *builtin = before ? &code->builtins.items[before - 1] : NULL;
    if (!builtin || address >= builtin->end ||
        (builtin->is_jumped_to && !calls_by_pointer(entry, caller)))
        return (struct native_frame){.frame = *frame, .role = NATIVE_OWN};
    return (struct native_frame){
        .frame = *frame,
        .label = machine_builtin_frame(namer->machine, code->interpreter->language, builtin->name),
        .role = NATIVE_BUILTIN};
}

/* Code that the interpreter has made is its own. Before a loop, it only names what that runs. */
static void claim_jit_code(const struct interpreter_code *code, native_frames *natives)
{
    for (size_t i = natives->count; i--;) {
        struct native_frame *native = &natives->items[i];
        bool is_root = i + 1 == natives->count;
        if (native->frame.kind != FRAME_JIT || (!is_root && native[1].role == NATIVE_FOREIGN))
            continue;
        native->role =
            i && native[-1].role == NATIVE_LOOP && !is_root && native[1].role != NATIVE_LOOP
                ? NATIVE_TRAMPOLINE
                : NATIVE_OWN;
        if (code->jumps_to_jit_code && !is_root && native[1].role == NATIVE_OWN)
            native->role = NATIVE_LOOP;
    }
}

/* The stack is cut at a frame that seems the interpreter's, so the loop lies beyond. */
static void stand_in_for_loop(const struct interpreter_code *code, native_frames *natives)
{
    struct native_frame *last = vec_last(natives);
    if (last->frame.kind != FRAME_JIT || language_facts(code->interpreter->language)->has_jit) {
        last->role = NATIVE_LOOP;
        return;
    }
    last->role =
        natives->count > 1 && last[-1].role == NATIVE_LOOP ? NATIVE_TRAMPOLINE : NATIVE_FOREIGN;
    vec_push(natives, (struct native_frame){.role = NATIVE_LOOP, .is_unseen = true});
}

bool native_roles_find(const struct roster_entry *entry, struct namer *namer,
                       const struct sample *sample, native_frames *natives)
{
    bool has_loop = false;
    natives->count = 0;
    vec_each (frame, &sample->frames)
        vec_push(natives, frame->module == entry->module
                              ? own_frame(entry, namer, frame,
                                          frame < vec_last(&sample->frames) ? frame + 1 : NULL)
                              : (struct native_frame){.frame = *frame, .role = NATIVE_FOREIGN});
    claim_jit_code(entry->code, natives);
    vec_each (native, natives)
        has_loop |= native->role == NATIVE_LOOP;
    if (!natives->count || !walk_is_cut(sample->walk_end) ||
        vec_last(natives)->role != NATIVE_OWN ||
        (has_loop && vec_last(natives)->frame.kind != FRAME_JIT))
        return has_loop;
    stand_in_for_loop(entry->code, natives);
    return true;
}

void native_roles_find_lock(const struct roster_entry *entry, struct namer *namer,
                            const struct read_stack *stack, native_frames *natives)
{
    const struct interpreter *interpreter = entry->code->interpreter;
    struct native_frame *callee = NULL;
    vec_each (native, natives) {
        if (native->role != NATIVE_FOREIGN)
            break;
        callee = native;
    }
    struct symbol symbol;
    /* To name JIT code now would load its perf map, which is still growing. */
    if (!interpreter->waits_for_lock || !callee || !callee->frame.module ||
        callee->frame.module->key.kind != MODULE_FILE ||
        !module_symbol(callee->frame.module, callee->frame.offset, 0, &symbol) ||
        !interpreter->waits_for_lock(stack, symbol.name))
        return;
    callee->role = NATIVE_LOCK;
    callee->label = machine_mark_frame(namer->machine, interpreter->language, MARK_LOCK);
}
