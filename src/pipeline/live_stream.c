#include "pipeline/live_stream.h"

#include <unistd.h>

#include "base/clock.h"
#include "capture/proc.h"
#include "capture/process_memory.h"
#include "unwind/unwinder.h"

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

static void unwind(struct live_stream *stream, struct record *record)
{
    const struct perf_event_attr *attr = &stream->sampler.events->events.items[record->event].attr;
    if (!event_copies_stack(attr))
        return;
    struct live_memory live = {{read_sampled_process, record}, sample_is_fresh};
    struct thread *thread = machine_thread(&stream->machine, record->pid, record->tid);
    unwinder_apply(stream->unwinder, attr, thread->process, &live, record);
    if (record->sample.walk_end == WALK_COMPLETED || record->sample.walk_end == WALK_CUT_LATE)
        drain_hurry(stream->drain);
}

static void deliver(struct live_stream *stream, struct record *record)
{
    tally_add(&stream->tally, record);
    stream->sink.add(stream->sink.context, record);
}

static void pass_on(void *context, struct record *record)
{
    struct live_stream *stream = context;
    if (record->event == stream->sampler.side_band)
        record->event = 0;
    if (record->type == PERF_RECORD_SAMPLE)
        unwind(stream, record);
    else if (record_is_mmap(record))
        live_modules_map(&stream->modules, record);
    else
        machine_apply(&stream->machine, record);
    if (record->type != PERF_RECORD_SAMPLE || !record->sample.counts.count) {
        deliver(stream, record);
        return;
    }
    struct record member;
    for (size_t position = 0;
         record_next_group_member(stream->sampler.events, record, &position, &member);)
        deliver(stream, &member);
}

static void add_loss(struct live_stream *stream, u64 count)
{
    struct record record = {.type = PERF_RECORD_LOST, .time = stream->last_time, .lost = count};
    if (count)
        pass_on(stream, &record);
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
        refused += !snapshot_process(*pid, time, &(struct record_sink){pass_on, stream});
    vec_deinit(pids);
    return refused;
}

void live_stream_snapshot(struct live_stream *stream)
{
    i32_vec pids = {0};
    snapshot_kernel(&(struct record_sink){pass_on, stream});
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

void live_stream_pump(struct live_stream *stream)
{
    const struct batch *batch = drain_take(stream->drain);
    stream->needs_snapshot = true;
    vec_each (entry, &batch->entries) {
        struct record record;
        if (!record_decode(stream->sampler.events, batch->bytes.items + entry->offset, &record) ||
            sampler_is_repeat(&stream->sampler, &record))
            continue;
        stream->last_time = MAX(stream->last_time, record.time);
        if (record.type == PERF_RECORD_LOST && record.event == stream->sampler.side_band)
            recover_side_band(stream, &record);
        else
            pass_on(stream, &record);
    }
    stream->dropped += batch->dropped;
    add_loss(stream, batch->dropped);
}

void live_stream_stop(struct live_stream *stream)
{
    sampler_disable(&stream->sampler);
    drain_stop(stream->drain);
    live_stream_pump(stream);
    /* The kernel reports a loss with the next record, and after the last loss there may be none. */
    u64 lost = sampler_count_lost(&stream->sampler);
    u64 reported = stream->tally.lost_in_rings - stream->dropped;
    add_loss(stream, lost > reported ? lost - reported : 0);
    sampler_close(&stream->sampler);
}

struct error *live_stream_open(struct live_stream *stream, const struct live_stream_setup *setup)
{
    *stream = (struct live_stream){.target = setup->sampler.target,
                                   .permits = setup->sampler.permits,
                                   .diag = setup->sampler.diag,
                                   .sink = setup->sink,
                                   .unwinder = unwinder_create(setup->arch)};
    live_modules_init(&stream->modules, &stream->machine, setup->search, stream->permits);
    TRY(sampler_open(&stream->sampler, setup->events, &setup->sampler));
    return drain_create(&stream->sampler, &stream->drain);
}

void live_stream_close(struct live_stream *stream)
{
    drain_destroy(stream->drain);
    sampler_close(&stream->sampler);
    unwinder_destroy(stream->unwinder);
    machine_deinit(&stream->machine);
    live_modules_deinit(&stream->modules);
    tally_deinit(&stream->tally);
}
