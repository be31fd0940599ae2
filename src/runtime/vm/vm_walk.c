#include "runtime/vm/vm_walk.h"

#define LARGEST_FRAME (8 * MIB)

struct vm_spot *vm_spot_of(struct vm_code *code, const struct frame *frame, bool *is_new)
{
    struct vm_spot *spot = table_add(&code->spots, frame->pc * 2 + frame->interrupted, is_new);
    if (*is_new) {
        spot->first_frame = (u32)code->frames.count;
        spot->first_way = (u32)code->ways.count;
    }
    return spot;
}

void vm_spot_close(const struct vm_code *code, struct vm_spot *spot)
{
    spot->frame_count = (u32)code->frames.count - spot->first_frame;
    spot->way_count = (u32)code->ways.count - spot->first_way;
}

void vm_walk_add_own(struct walk *walk)
{
    walk_add(walk, walk->map, frame_address(walk->frame), walk_sp(walk),
             walk->map->module->key.kind == MODULE_JIT ? FRAME_JIT : FRAME_NATIVE);
}

void vm_walk_add(struct walk *walk, const struct walked_frame *frames, size_t count)
{
    for (size_t i = 0; i < count && walk_room(walk); i++) {
        bool is_read_later = vec_last(walk->frames)->is_read_later;
        vec_push(walk->frames, frames[i]);
        vec_last(walk->frames)->is_read_later = is_read_later;
    }
}

void vm_walk_add_gone(struct vm *vm, struct walk *walk)
{
    struct walked_frame mark = machine_mark_frame(vm->setup.machine, vm->kind->language, MARK_GONE);
    vm_walk_add(walk, &mark, 1);
    vm->is_late = true;
}

bool vm_walk_slot(struct walk *walk, const struct frame *frame, int words, u64 *value)
{
    u64 fp, sp = frame->values[walk->arch->sp];
    return frame_get(frame, walk->memory, walk->arch->fp, &fp) &&
           (fp += (u64)((i64)words * WORD)) - sp < LARGEST_FRAME &&
           stack_memory_read(walk->memory, fp, value);
}

static bool evaluate(struct walk *walk, struct traced_value traced, u64 *value)
{
    if ((traced.kind != TRACED_SUM && traced.kind != TRACED_LOADED) ||
        !frame_get(walk->frame, walk->memory, traced.base, value))
        return false;
    *value += (u64)(i64)traced.offset;
    return traced.kind == TRACED_SUM || (*value - walk_sp(walk) < LARGEST_FRAME &&
                                         stack_memory_read(walk->memory, *value, value));
}

bool vm_walk_follow(struct walk *walk, const struct way_out *way)
{
    struct frame *caller = walk->caller;
    u64 sp, fp;
    if (!evaluate(walk, way->sp, &sp) || sp - walk_sp(walk) >= LARGEST_FRAME ||
        (sp == walk_sp(walk) && !walk->frame->interrupted) || !evaluate(walk, way->pc, &caller->pc))
        return false;
    caller->pc &= walk->arch->pointer_mask;
    caller->interrupted = false;
    caller->known = caller->saved = 0;
    frame_set(caller, walk->arch->sp, sp);
    if (evaluate(walk, way->fp, &fp))
        frame_set(caller, walk->arch->fp, fp);
    return (walk->caller_map = walk_code_map(walk, frame_address(caller)));
}

bool vm_walk_follow_fp(struct walk *walk)
{
    u8 fp = walk->arch->fp;
    return vm_walk_follow(walk, &(struct way_out){{TRACED_LOADED, fp, WORD},
                                                  {TRACED_SUM, fp, 2 * WORD},
                                                  {TRACED_LOADED, fp, 0}});
}

bool vm_follows_call(struct vm *vm, u64 address)
{
    struct instruction call;
    return vm->setup.arch->call_before(&vm->setup.memory, address, &call);
}
