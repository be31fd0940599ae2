#include "pipeline/live/live_stream.h"

#include <unistd.h>

#include "base/clock.h"
#include "capture/process/proc.h"
#include "capture/process/process_memory.h"
#include "unwind/unwinder.h"

#define FIRST_STACK_READ (8 * KIB)

static size_t read_sampled_process(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct record *record = context;
    return process_memory_read(record->tid, address, bytes, size);
}

static bool sample_is_fresh(void *context)
{
    const struct record *record = context;
    return clock_now() - record->time <= MAX_COMPLETION_LAG_MS * MILLISECOND;
}

static bool is_always_fresh(UNUSED void *context)
{
    return true;
}

void live_stream_unwind_copy(struct live_stream *stream, const struct thread_state *state,
                             const u8 *stack, size_t size, bool holds_still, struct record *record)
{
    struct perf_event_attr attr = {.sample_regs_user = state->mask};
    u64 registers[ARCH_REGISTERS], count = 0;
    for (u64 left = state->mask; left; left &= left - 1)
        registers[count++] = state->registers[__builtin_ctzll(left)];

    record->type = PERF_RECORD_SAMPLE;
    record->misc = PERF_RECORD_MISC_USER;
    record->sample = (struct sample){.ip = state->registers[stream->arch->sample_pc],
                                     .registers_abi = state->is_32_bit ? PERF_SAMPLE_REGS_ABI_32
                                                                       : PERF_SAMPLE_REGS_ABI_64,
                                     .registers = {(u8 *)registers, count, false},
                                     .stack = stack,
                                     .stack_size = size};
    if (state->mask || state->is_32_bit)
        unwinder_apply(stream->unwinder, attr.sample_regs_user,
                       machine_thread(&stream->machine, record->pid, record->tid)->process,
                       holds_still
                           ? &(struct live_memory){{read_sampled_process, record}, is_always_fresh}
                           : NULL,
                       record);
    record->sample.registers = (struct words){0};
}

void live_stream_unwind_state(struct live_stream *stream, const struct thread_state *state,
                              struct record *record)
{
    vec_reserve(&stream->stack, FIRST_STACK_READ);
    size_t size = process_memory_read(record->tid, thread_state_sp(stream->arch, state),
                                      stream->stack.items, FIRST_STACK_READ);
    live_stream_unwind_copy(stream, state, stream->stack.items, size, true, record);
}

static void unwind(struct live_stream *stream, struct record *record)
{
    const struct perf_event_attr *attr = &stream->sampler.events->events.items[record->event].attr;
    if (!event_copies_stack(attr))
        return;
    struct live_memory live = {{read_sampled_process, record}, sample_is_fresh};
    struct thread *thread = machine_thread(&stream->machine, record->pid, record->tid);
    unwinder_apply(stream->unwinder, attr->sample_regs_user, thread->process, &live, record);
    if (record->event < stream->sampled &&
        (record->sample.walk_end == WALK_COMPLETED || record->sample.walk_end == WALK_CUT_LATE))
        drain_hurry(stream->drain);
}

void live_stream_deliver(struct live_stream *stream, struct record *record)
{
    tally_add(&stream->tally, record);
    stream->sink.add(stream->sink.context, record);
}

void live_stream_add(void *context, struct record *record)
{
    struct live_stream *stream = context;
    record->event = record->event < stream->sampled ? record->event : 0;
    if (stream->waits)
        waits_observe(stream->waits, record);
    if (record_is_switch(record) && !stream->passes_switches)
        return;
    if (record_is_switch(record)) /* the other kind only adds who came next */
        record->type = PERF_RECORD_SWITCH;
    if (record_is_mmap(record))
        live_modules_map(&stream->modules, record);
    else
        machine_apply(&stream->machine, record);
    live_stream_deliver(stream, record);
}

static void add_sample(struct live_stream *stream, struct record *record)
{
    struct evlist *events = stream->sampler.events;
    struct record member;
    unwind(stream, record);
    if (record->event >= stream->sampled)
        waits_add_stack(stream->waits, record,
                        events->events.items[record->event].attr.sample_regs_user);
    else if (!record->sample.counts.count)
        live_stream_deliver(stream, record);
    else
        for (size_t position = 0; record_next_group_member(events, record, &position, &member);)
            live_stream_deliver(stream, &member);
}

static void add_loss(struct live_stream *stream, u64 count)
{
    struct record record = {.type = PERF_RECORD_LOST, .time = stream->last_time, .lost = count};
    if (count)
        live_stream_add(stream, &record);
}

/* A command's processes are those that the machine has heard of, and their children. */
static void list_processes(struct live_stream *stream, i32_vec *pids)
{
    struct proc_status status;
    size_t kept = 0;
    proc_list_processes(pids);
    vec_each (pid, pids) {
        const struct idmap *known = &stream->machine.processes;
        if (target_is_cpu_wide(stream->target) || idmap_get(known, (u32)*pid) ||
            (proc_read_status(*pid, &status) && idmap_get(known, (u32)status.parent) &&
             *pid != getpid()))
            pids->items[kept++] = *pid;
    }
    pids->count = kept;
}

static size_t snapshot_processes(struct live_stream *stream, i32_vec *pids, u64 time)
{
    size_t refused = 0;
    vec_each (pid, pids)
        refused += !snapshot_process(*pid, time, stream->passes_data_maps,
                                     &(struct record_sink){live_stream_add, stream});
    vec_deinit(pids);
    return refused;
}

void live_stream_snapshot(struct live_stream *stream)
{
    i32_vec pids = {0};
    if (!stream->source)
        snapshot_kernel(&(struct record_sink){live_stream_add, stream});
    if (target_is_cpu_wide(stream->target))
        proc_list_processes(&pids);
    else
        target_list_processes(stream->target, &pids);
    size_t refused = snapshot_processes(stream, &pids, 0);
    if (refused && !stream->target->takes_what_it_can)
        diag_warn(stream->diag, "the code of %zu process%s will have no names or stacks. %s",
                  refused, refused == 1 ? "" : "es",
                  permits_remedy(stream->permits, PRIVILEGE_OTHER_USERS_MAPS));
}

/* Some mmap records are gone, so /proc is asked what is mapped now. */
static void recover_side_band(struct live_stream *stream, const struct record *loss)
{
    i32_vec pids = {0};
    stream->lost_side_band += loss->lost;
    if (!stream->needs_snapshot)
        return;
    stream->needs_snapshot = false;
    list_processes(stream, &pids);
    snapshot_processes(stream, &pids, loss->time);
}

static void pump_rings(struct live_stream *stream)
{
    const struct batch *batch = drain_take(stream->drain);
    stream->needs_snapshot = true;
    vec_each (entry, &batch->entries) {
        struct record record;
        if (!record_decode(stream->sampler.events, batch->bytes.items + entry->offset, &record) ||
            sampler_is_repeat(&stream->sampler, &record))
            continue;
        stream->last_time = MAX(stream->last_time, record.time);
        bool was_of_switches = record.event == stream->sampler.switches;
        if (record.type == PERF_RECORD_LOST && record.event == stream->sampler.side_band)
            recover_side_band(stream, &record);
        else if (record.type == PERF_RECORD_SAMPLE)
            add_sample(stream, &record);
        else
            live_stream_add(stream, &record);
        if (record.type == PERF_RECORD_LOST && stream->waits && was_of_switches)
            waits_forget(stream->waits, record.time);
    }
    stream->dropped += batch->dropped;
    add_loss(stream, batch->dropped);
    if (stream->waits)
        waits_work(stream->waits);
}

void live_stream_pump(struct live_stream *stream)
{
    if (stream->source)
        stream->source->ops->pump(stream->source);
    else
        pump_rings(stream);
}

void live_stream_catch_up(struct live_stream *stream)
{
    if (stream->drain)
        drain_catch_up(stream->drain);
}

void live_stream_renew(struct live_stream *stream)
{
    const struct debug_search *search = stream->modules.search;
    i32_vec pids = {0};
    list_processes(stream, &pids);
    unwinder_destroy(stream->unwinder);
    machine_deinit(&stream->machine);
    live_modules_deinit(&stream->modules);
    stream->machine = (struct machine){0};
    stream->unwinder = unwinder_create(stream->arch);
    live_modules_init(&stream->modules, &stream->machine, search, stream->permits);
    snapshot_kernel(&(struct record_sink){live_stream_add, stream});
    snapshot_processes(stream, &pids, 0);
}

static void stop_rings(struct live_stream *stream)
{
    sampler_disable(&stream->sampler);
    u64 end = clock_now();
    drain_stop(stream->drain);
    live_stream_pump(stream);
    if (stream->waits)
        stream->wait_totals =
            waits_finish(stream->waits, stream->last_time = MAX(stream->last_time, end));
    /* The kernel reports a loss with the next record, and after the last loss there may be none. */
    u64 lost = sampler_count_lost(&stream->sampler);
    u64 reported = stream->tally.lost_in_rings - stream->dropped;
    add_loss(stream, lost > reported ? lost - reported : 0);
    sampler_close(&stream->sampler);
}

void live_stream_stop(struct live_stream *stream)
{
    if (!stream->source) {
        stop_rings(stream);
    } else if (stream->source->stream) {
        stream->source->ops->stop(stream->source);
        stream->source->stream = NULL;
    }
}

void live_stream_start(struct live_stream *stream)
{
    u64 now = clock_now();
    size_t position = 0;
    stream->is_sampling = true;
    sampler_enable(&stream->sampler);
    if (!stream->waits || target_is_cpu_wide(stream->target))
        return;
    for (const struct thread *thread; (thread = idmap_next(&stream->machine.threads, &position));)
        if (target_is_command(stream->target) ||
            i32_vec_contains(&stream->target->pids, thread->process->pid) ||
            i32_vec_contains(&stream->target->tids, thread->tid))
            waits_add_thread(stream->waits, thread->process->pid, thread->tid, now);
}

int live_stream_fd(const struct live_stream *stream)
{
    return stream->source ? stream->source->fd : drain_fd(stream->drain);
}

u64 live_stream_due(const struct live_stream *stream)
{
    return stream->drain ? drain_due(stream->drain) : UINT64_MAX;
}

void live_stream_init(struct live_stream *stream, const struct live_stream_setup *setup)
{
    *stream = (struct live_stream){.target = setup->sampler.target,
                                   .permits = setup->sampler.permits,
                                   .diag = setup->sampler.diag,
                                   .arch = setup->arch,
                                   .sink = setup->sink,
                                   .sampled = (u32)setup->events->events.count,
                                   .unwinder = unwinder_create(setup->arch)};
    live_modules_init(&stream->modules, &stream->machine, setup->search, stream->permits);
}

struct error *live_stream_open(struct live_stream *stream, const struct live_stream_setup *setup)
{
    struct sampler_setup sampler = setup->sampler;
    live_stream_init(stream, setup);
    sampler.registers = setup->arch ? setup->arch->sample_mask : 0;
    stream->is_sampling = target_is_command(stream->target) && !sampler.starts_late;
    stream->passes_switches = sampler.sampling->with_switches;
    stream->passes_data_maps = sampler.sampling->with_addresses;
    if ((stream->source = setup->source)) {
        stream->source->stream = stream;
        return stream->source->ops->open(stream->source, sampler.sampling, setup->supervisor);
    }
    if (sampler.sampling->with_waits)
        stream->waits = waits_create(stream);
    TRY(sampler_open(&stream->sampler, setup->events, &sampler));
    if (stream->sampler.wait_stacks) /* the kernel's frames name the call that blocked */
        live_modules_prefetch_kernel(&stream->modules);
    return drain_create(&stream->sampler, &stream->drain);
}

void live_stream_close(struct live_stream *stream)
{
    if (stream->source)
        stream->source->stream = NULL;
    drain_destroy(stream->drain);
    sampler_close(&stream->sampler);
    waits_destroy(stream->waits);
    buffer_deinit(&stream->stack);
    unwinder_destroy(stream->unwinder);
    machine_deinit(&stream->machine);
    live_modules_deinit(&stream->modules);
    tally_deinit(&stream->tally);
}
