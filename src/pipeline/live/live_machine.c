#include "pipeline/live/live_machine.h"

#include "pipeline/interpreted/interpreters.h"
#include "pipeline/interpreted/vms.h"
#include "pipeline/live/sample_memory.h"
#include "pipeline/live/walk_pool.h"
#include "unwind/kernel/kernel_tables.h"
#include "unwind/unwinder.h"

void live_machine_init(struct live_machine *live, const struct arch *arch,
                       const struct debug_search *search, const struct permits *permits)
{
    *live = (struct live_machine){.arch = arch, .unwinder = unwinder_create(arch)};
    unwinder_restore_tail_calls(live->unwinder);
    live_modules_init(&live->modules, &live->machine, search, permits);
    live->interpreters = interpreters_create(&live->machine, arch, search->diag, &live->names);
    live->vms = vms_create(&live->machine, arch, search->diag, &live->names);
}

void live_machine_deinit(struct live_machine *live)
{
    if (live->kernel)
        kernel_tables_deinit(live->kernel);
    free(live->kernel);
    interpreters_destroy(live->interpreters);
    vms_destroy(live->vms);
    script_sources_deinit(&live->sources);
    walk_pool_destroy(live->pool);
    unwinder_destroy(live->unwinder);
    machine_deinit(&live->machine);
    live_modules_deinit(&live->modules);
}

void live_machine_clear(struct live_machine *live, const struct debug_search *search,
                        const struct permits *permits)
{
    struct kernel_tables *kernel = TAKE(live->kernel);
    struct record_sink names = live->names;
    interpreters_serve_kernel(live->interpreters, NULL);
    live_machine_deinit(live);
    live_machine_init(live, live->arch, search, permits);
    live->names = names;
    if ((live->kernel = kernel)) {
        kernel_tables_clear(kernel);
        interpreters_serve_kernel(live->interpreters, kernel);
        unwinder_serve_kernel(live->unwinder, kernel);
    }
}

void live_machine_serve_kernel(struct live_machine *live, const struct table_store *store)
{
    live->kernel = xalloc(sizeof(*live->kernel));
    kernel_tables_init(live->kernel, store, live->arch);
    interpreters_serve_kernel(live->interpreters, live->kernel);
    unwinder_serve_kernel(live->unwinder, live->kernel);
}

void live_machine_apply(struct live_machine *live, struct record *record)
{
    if (record_is_mmap(record) && !record->is_repeat)
        live_modules_map(&live->modules, record);
    else
        machine_apply(&live->machine, record);
    if (live->kernel)
        kernel_tables_apply(live->kernel, &live->machine, record);
    interpreters_apply(live->interpreters, record);
    vms_apply(live->vms, record);
}

void live_machine_note_sample(struct live_machine *live, struct record *record)
{
    if (record->sample.walk_end == WALK_NOT_DONE)
        vms_name_code(live->vms, record, sample_memory(record, REACH_WHILE_FRESH).reader);
}

void live_machine_unwind(struct live_machine *live, struct record *record, u64 register_mask,
                         enum stack_reach reach)
{
    const struct thread *thread = machine_thread(&live->machine, record->pid, record->tid);
    struct process *process = thread->process;
    /* A command's counters start inside its exec, a moment before the record of that. */
    process->in_exec |= !thread->is_named && !process->space.maps.count;
    struct live_memory memory = sample_memory(record, reach);
    memory.guide = vms_find_guide(live->vms, process, record, memory.reader);
    if (!live->pool || record->sample.kernel_walk || !walk_pool_take(live->pool, process, record))
        unwinder_apply(live->unwinder, register_mask, process,
                       reach == REACH_NOTHING && !memory.guide ? NULL : &memory, record);
    if (live->kernel && reach == REACH_WHILE_FRESH && !record->sample.kernel_walk)
        kernel_tables_learn(live->kernel, process, &record->sample);
    unwinder_review(live->unwinder, record);
    if (memory.guide)
        vms_finish_walk(live->vms, memory.guide, record, reach);
    interpreters_add_frames(live->interpreters, record, register_mask, reach);
    script_sources_note(&live->sources, &live->machine, &live->modules.roots, record);
}

void live_machine_foresee(struct live_machine *live, const struct coming_sample *samples,
                          size_t count)
{
    if (!live->pool && count >= WALKS_WORTH_SHARING)
        live->pool = walk_pool_create();
    if (live->pool)
        walk_pool_run(live->pool, live->unwinder, &live->machine, samples, count);
}

static void apply(void *context, struct record *record)
{
    live_machine_apply(context, record);
}

static void unwind(void *context, struct record *record, u64 register_mask, enum stack_reach reach)
{
    live_machine_unwind(context, record, register_mask, reach);
}

struct source_sink live_machine_sink(struct live_machine *live)
{
    return (struct source_sink){.records = {apply, live}, .unwind = unwind};
}
