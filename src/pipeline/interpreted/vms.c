#include "pipeline/interpreted/vms.h"

#include "event/chain.h"
#include "pipeline/interpreted/thread_naming.h"
#include "pipeline/interpreted/vm_roster.h"

struct vm_thread {
    i32 pid, tid;
    u64 sp; /* at its last sample */
    bool runs_scripts;
    struct thread_naming naming;
};

struct vms {
    struct vm_roster roster;
    const struct record_sink *names;
    struct idmap threads;
    walked_frame_vec frames;
    u64_vec chain;
};

struct vms *vms_create(struct machine *machine, const struct arch *arch, const struct diag *diag,
                       const struct record_sink *names)
{
    struct vms *vms = xclone(&(struct vms){.names = names}, sizeof(*vms));
    vm_roster_init(&vms->roster, machine, arch, diag);
    return vms;
}

void vms_destroy(struct vms *vms)
{
    size_t position = 0;
    for (struct vm_thread *thread; (thread = idmap_next(&vms->threads, &position));)
        free(thread);
    idmap_deinit(&vms->threads);
    vm_roster_deinit(&vms->roster);
    vec_deinit(&vms->frames);
    vec_deinit(&vms->chain);
    free(vms);
}

void vms_apply(struct vms *vms, const struct record *record)
{
    if (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_FORK &&
        !record_is_exec(record))
        return;
    free(idmap_get(&vms->threads, (u32)record->tid));
    idmap_remove(&vms->threads, (u32)record->tid);
    if (record->pid == record->tid)
        vm_roster_remove(&vms->roster, record->pid);
}

struct frame_guide *vms_find_guide(struct vms *vms, struct process *process,
                                   const struct record *record, struct code_reader memory)
{
    struct vm *vm = vm_roster_find(&vms->roster, process, record, memory);
    return vm ? &vm->guide : NULL;
}

static enum interpreted_mark mark_of(const struct vm *vm, const struct walked_frame *frame)
{
    const struct vm_build *build = vm->setup.build;
    if (frame->module != vm->setup.module)
        return MARK_NONE;
    u64 address = provider_address_of(frame->module->names, frame->offset);
    size_t count = vec_count_up_to(&build->parts, start, address);
    return count && address < build->parts.items[count - 1].end ? build->parts.items[count - 1].mark
                                                                : MARK_NONE;
}

/* It goes above the outermost frame of the job that the innermost function has started. */
static void add_mark(struct vms *vms, struct vm *vm, struct vm_thread *thread,
                     struct sample *sample)
{
    enum interpreted_mark mark = MARK_NONE;
    size_t place = 0, i = 0;
    for (; i < sample->frames.count && sample->frames.items[i].kind != FRAME_INTERPRETED; i++) {
        enum interpreted_mark own = mark_of(vm, &sample->frames.items[i]);
        if (own && mark != MARK_COLLECTOR) /* which the compiler may set off */
            mark = own;
        place = own && own == mark ? i + 1 : place;
    }
    thread->runs_scripts |= i < sample->frames.count;
    if (mark == MARK_COLLECTOR && thread->runs_scripts)
        vm->collected = vm->time;
    if (!mark)
        return;
    vms->frames.count = 0;
    vec_each (frame, &sample->frames) {
        vec_push(&vms->frames, *frame);
        if (vms->frames.count == place)
            vec_push(&vms->frames, machine_mark_frame(vm->setup.machine, vm->kind->language, mark));
    }
    chain_replace_user_frames(sample, &vms->frames, &vms->chain);
}

static void name_code(struct vm *vm, const struct sample *sample)
{
    vec_each (frame, &sample->frames)
        if (frame->kind == FRAME_JIT && vm_known_code(vm, frame->address))
            vm_note_code(vm, frame->module, frame->address, frame == sample->frames.items);
}

static struct vm_thread *thread_of(struct vms *vms, const struct record *record)
{
    struct vm_thread *thread = idmap_get(&vms->threads, (u32)record->tid);
    if (!thread) {
        thread =
            xclone(&(struct vm_thread){.pid = record->pid, .tid = record->tid}, sizeof(*thread));
        idmap_set(&vms->threads, (u32)record->tid, thread);
    }
    return thread;
}

/* By its stack, as its id in the process's own tables may be that of another namespace. */
static i32 find_holder(const struct vms *vms, struct vm *vm, const struct vm_thread *waiter)
{
    struct vm_stack stack;
    size_t position = 0;
    if (!vm->kind->find_holder || !vm->kind->find_holder(vm, waiter->sp, &stack))
        return 0;
    for (const struct vm_thread *thread; (thread = idmap_next(&vms->threads, &position));)
        if (thread->pid == waiter->pid && thread->sp >= stack.low && thread->sp < stack.high)
            return thread->tid;
    return 0;
}

void vms_finish_walk(struct vms *vms, struct frame_guide *guide, struct record *record,
                     enum stack_reach reach)
{
    struct vm *vm = (struct vm *)guide;
    struct sample *sample = &record->sample;
    AUTO_BUFFER name = {0};
    if (!sample->frames.count || !sample->frames.items->sp)
        return;
    struct vm_thread *thread = thread_of(vms, record);
    thread->sp = sample->frames.items->sp;
    name_code(vm, sample);
    add_mark(vms, vm, thread, sample);
    sample->is_read_late |= vm->is_late;
    if (reach == REACH_ALL)
        sample->lock_holder = find_holder(vms, vm, thread);
    if (vm->kind->name_thread && vms->names->add && thread_naming_is_due(&thread->naming, record) &&
        vm->kind->name_thread(vm, thread->sp, &name))
        thread_naming_offer(vm->setup.machine, vms->names, record, &name);
}

void vms_name_code(struct vms *vms, const struct record *record, struct code_reader memory)
{
    struct process *process = idmap_get(&vms->roster.machine->processes, (u32)record->pid);
    if (!process || !process->jit)
        return;
    struct vm *vm = NULL;
    struct words chain = record->sample.callchain;
    for (size_t i = 0; i <= chain.count; i++) {
        u64 address = i ? words_at(chain, i - 1) : record->sample.ip;
        const struct map *map = address_space_find(&process->space, address);
        if (!map || map->module != process->jit)
            continue;
        if (!vm && !(vm = vm_roster_find(&vms->roster, process, record, memory)))
            return;
        vm_note_code(vm, map->module, address, !i);
    }
}
