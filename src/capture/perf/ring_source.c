#include "capture/perf/ring_source.h"

#include "capture/perf/drain.h"
#include "capture/process/snapshot.h"

struct ring_source {
    struct live_source source;
    struct source_sink sink;
    struct sampler sampler;
    struct drain *drain;
    u32 user_events;
    u64 last_time;
    u64 reported_lost; /* by the kernel's LOST records */
};

static void hand_over(const struct ring_source *rings, struct record *record)
{
    record->event = record->event < rings->user_events ? record->event : 0;
    record_sink_add(&rings->sink.records, record);
}

static void add_sample(struct ring_source *rings, struct record *record)
{
    struct evlist *events = rings->sampler.events;
    const struct perf_event_attr *attr = &events->events.items[record->event].attr;
    enum walk_end *end = &record->sample.walk_end;
    struct record member;
    if (event_copies_stack(attr))
        rings->sink.unwind(rings->sink.records.context, record, attr->sample_regs_user,
                           REACH_WHILE_FRESH);
    if (record->event >= rings->user_events)
        record->type = RECORD_SWITCH_STACK;
    else if (*end == WALK_COMPLETED || *end == WALK_CUT_LATE)
        drain_hurry(rings->drain);
    if (!record->sample.counts.count)
        hand_over(rings, record);
    else
        for (size_t position = 0; record_next_group_member(events, record, &position, &member);)
            hand_over(rings, &member);
}

static void add_kernels_loss(struct ring_source *rings, struct record *record)
{
    bool is_of_switches = rings->sampler.switches && record->event == rings->sampler.switches;
    if (record->event == rings->sampler.side_band)
        record->type = RECORD_LOST_SIDE_BAND;
    else
        rings->reported_lost += record->lost;
    hand_over(rings, record);
    if (is_of_switches)
        hand_over(rings, &(struct record){.type = RECORD_LOST_SWITCHES, .time = record->time});
}

static void add_loss(const struct ring_source *rings, u64 count)
{
    if (count)
        hand_over(rings, &(struct record){
                             .type = PERF_RECORD_LOST, .time = rings->last_time, .lost = count});
}

static void pump(struct live_source *source, bool wants_all)
{
    struct ring_source *rings = (struct ring_source *)source;
    const struct batch *batch = drain_take(rings->drain, wants_all);
    vec_each (entry, &batch->entries) {
        struct record record;
        if (!record_decode(rings->sampler.events, batch->bytes.items + entry->offset, &record) ||
            sampler_is_repeat(&rings->sampler, &record))
            continue;
        rings->last_time = MAX(rings->last_time, record.time);
        if (record.type == PERF_RECORD_SAMPLE)
            add_sample(rings, &record);
        else if (record.type == PERF_RECORD_LOST)
            add_kernels_loss(rings, &record);
        else
            hand_over(rings, &record);
    }
    add_loss(rings, batch->dropped);
}

static struct error *open_rings(struct live_source *source, const struct source_setup *setup)
{
    struct ring_source *rings = (struct ring_source *)source;
    rings->sink = setup->sink;
    rings->user_events = (u32)setup->events->events.count;
    TRY(sampler_open(&rings->sampler, setup));
    TRY(drain_create(&rings->sampler, &rings->drain));
    source->fd = drain_fd(rings->drain);
    return NULL;
}

static void describe(struct live_source *source)
{
    snapshot_kernel(&((struct ring_source *)source)->sink.records);
}

static void start(struct live_source *source)
{
    sampler_enable(&((struct ring_source *)source)->sampler);
}

static u64 due(const struct live_source *source)
{
    return drain_due(((const struct ring_source *)source)->drain);
}

static u64 stop(struct live_source *source)
{
    struct ring_source *rings = (struct ring_source *)source;
    sampler_disable(&rings->sampler);
    u64 end = clock_now();
    if (rings->drain) {
        drain_stop(rings->drain);
        pump(source, false);
        /* The kernel reports a loss with the next record, and after the last there may be none. */
        u64 lost = sampler_count_lost(&rings->sampler);
        add_loss(rings, lost - MIN(lost, rings->reported_lost));
    }
    drain_destroy(TAKE(rings->drain));
    sampler_close(&rings->sampler);
    return MAX(end, rings->last_time);
}

static void destroy(struct live_source *source)
{
    free(source);
}

struct live_source *ring_source_create(void)
{
    static const struct live_source_ops ops = {.open = open_rings,
                                               .pump = pump,
                                               .describe = describe,
                                               .start = start,
                                               .due = due,
                                               .stop = stop,
                                               .destroy = destroy};
    struct ring_source *rings = xzalloc(1, sizeof(*rings));
    rings->source = (struct live_source){&ops, -1};
    return &rings->source;
}
