#include "pipeline/live/live_machine.h"

#include "base/clock.h"
#include "capture/process/process_memory.h"
#include "unwind/unwinder.h"

/* The stack of a thread that has run on is completed only this soon after its sample. */
#define MOST_COMPLETION_LAG (2 * MILLISECOND)

void live_machine_init(struct live_machine *live, const struct arch *arch,
                       const struct debug_search *search, const struct permits *permits)
{
    *live = (struct live_machine){.arch = arch, .unwinder = unwinder_create(arch)};
    live_modules_init(&live->modules, &live->machine, search, permits);
}

void live_machine_deinit(struct live_machine *live)
{
    unwinder_destroy(live->unwinder);
    machine_deinit(&live->machine);
    live_modules_deinit(&live->modules);
}

void live_machine_apply(struct live_machine *live, struct record *record)
{
    if (record_is_mmap(record) && !record->is_repeat)
        live_modules_map(&live->modules, record);
    else
        machine_apply(&live->machine, record);
}

static size_t read_sampled_process(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct record *record = context;
    return process_memory_read(record->tid, address, bytes, size);
}

static bool sample_is_fresh(void *context)
{
    const struct record *record = context;
    return clock_now() - record->time <= MOST_COMPLETION_LAG;
}

static bool is_always_fresh(UNUSED void *context)
{
    return true;
}

void live_machine_unwind(struct live_machine *live, struct record *record, u64 register_mask,
                         enum stack_reach reach)
{
    struct live_memory memory = {{read_sampled_process, record},
                                 reach == REACH_ALL ? is_always_fresh : sample_is_fresh};
    unwinder_apply(live->unwinder, register_mask,
                   machine_thread(&live->machine, record->pid, record->tid)->process,
                   reach == REACH_NOTHING ? NULL : &memory, record);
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
