#include "capture/perf/ring_source.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/delivery.h"
#include "capture/perf/drain.h"
#include "capture/process/snapshot.h"
#include "event/roles.h"

/* For a live view. Reading an event interrupts the CPUs that it runs on. */
#define READING_INTERVAL (5 * SECOND)
#define MOST_READ_OFTEN 2048
/* An event and its reference are not started or read at quite the same moment. */
#define SKEW MILLISECOND

struct ring_source {
    struct live_source source;
    struct source_sink sink;
    struct sampler sampler;
    struct drain *drain;
    struct delivery delivery;
    u32 user_events;
    i32 own_pid;
    u64 time_events; /* a bit for each of the first that measure time */
    u64 last_time, next_reading;
    u64 reported_lost[RING_KINDS]; /* by the kernel's LOST records */
};

static void hand_over(const struct ring_source *rings, struct record *record)
{
    record->event = record->event < rings->user_events ? record->event : 0;
    record_sink_add(&rings->sink.records, record);
}

static void add_sample(struct ring_source *rings, const struct batch_entry *entry,
                       struct record *record)
{
    struct evlist *events = rings->sampler.events;
    const struct perf_event_attr *attr = &events->events.items[record->event].attr;
    enum walk_end *end = &record->sample.walk_end;
    struct record member;
    if (events->events.items[record->event].excludes_ferv && record->pid == rings->own_pid)
        return; /* the kernel's filter knows only of the first thread */
    record->sample.period *= entry->weight;
    if (rings->sampler.walker)
        kernel_walker_count(rings->sampler.walker, record);
    if (record->event >= rings->user_events)
        record->type = RECORD_SWITCH_STACK;
    record->sample.stands_for_time =
        record->event < 64 && (rings->time_events & BIT(record->event));
    if (event_copies_stack(attr))
        rings->sink.unwind(rings->sink.records.context, record, attr->sample_regs_user,
                           REACH_WHILE_FRESH);
    if (entry->has_lost_stack && (*end == WALK_CUT_STACK || walk_family(*end) == WALK_CUT_LATE))
        *end = WALK_CUT_BACKLOG;
    if (record->type == PERF_RECORD_SAMPLE &&
        (record->sample.is_read_late || *end == WALK_COMPLETED ||
         walk_family(*end) == WALK_CUT_LATE))
        drain_hurry(rings->drain);
    if (!record->sample.counts.count)
        hand_over(rings, record);
    else
        for (size_t position = 0; record_next_group_member(events, record, &position, &member);)
            hand_over(rings, &member);
}

static void add_loss(struct ring_source *rings, enum ring_kind kind, u64 count)
{
    static const u32 types[RING_KINDS] = {[RING_SAMPLES] = PERF_RECORD_LOST,
                                          [RING_SWITCHES] = RECORD_LOST_SWITCHES,
                                          [RING_SIDE_BAND] = RECORD_LOST_SIDE_BAND};
    if (count && types[kind]) /* samples at switches are rationed in any case */
        hand_over(rings,
                  &(struct record){.type = types[kind], .time = rings->last_time, .lost = count});
}

static void add_kernels_loss(struct ring_source *rings, struct record *record)
{
    enum ring_kind kind = sampler_ring_of(&rings->sampler, record->event);
    rings->reported_lost[kind] += record->lost;
    if (kind == RING_SAMPLES)
        hand_over(rings, record);
    else
        add_loss(rings, kind, record->lost);
}

/* The kernel reports a loss with the next record, and after the last there may be none. */
static void add_last_losses(struct ring_source *rings, const struct event_figures *figures)
{
    u64 lost[RING_KINDS] = {0};
    for (u32 event = 0; event < rings->sampler.open.events; event++)
        lost[sampler_ring_of(&rings->sampler, event)] += figures[event].lost;
    /* Some kernels count a timer's late ticks too, though the next period stands for them. */
    for (enum ring_kind kind = RING_SAMPLES; kind <= RING_SIDE_BAND; kind++)
        if (ring_set_was_full(&rings->sampler.rings, kind))
            add_loss(rings, kind, lost[kind] - MIN(lost[kind], rings->reported_lost[kind]));
}

/* Notes the event that has been off its counter for longest. */
static struct event_figures *read_events(struct ring_source *rings, bool with_lost)
{
    u64 *given_up = rings->sink.given_up;
    struct event_figures *figures = xzalloc(rings->sampler.open.events, sizeof(*figures));
    event_set_read(&rings->sampler.open, with_lost, figures);
    for (const struct event_figures *own = figures; own < figures + rings->user_events; own++) {
        if (own->due > own->ran && own->due - own->ran >= MAX(given_up[GIVEN_UP_TIME], SKEW)) {
            given_up[GIVEN_UP_TIME] = own->due - own->ran;
            given_up[GIVEN_UP_OUT_OF] = MAX(given_up[GIVEN_UP_OUT_OF], own->due);
        }
    }
    return figures;
}

static void give_last_account(struct ring_source *rings)
{
    const struct sampler *sampler = &rings->sampler;
    bool with_lost = ring_set_was_full(&sampler->rings, RING_SAMPLES) ||
                     ring_set_was_full(&sampler->rings, RING_SWITCHES) ||
                     ring_set_was_full(&sampler->rings, RING_SIDE_BAND);
    AUTO_FREE struct event_figures *figures = read_events(rings, with_lost);
    if (with_lost)
        add_last_losses(rings, figures);
    sampler_give_account(sampler, figures, &rings->sink);
}

static void add_entry(struct ring_source *rings, const struct batch_entry *entry,
                      struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE && record->event &&
        record->event == rings->sampler.wakes) {
        if (rings->sampler.has_all_wakes && wakes_convert(&rings->sampler.wake_fields, record))
            hand_over(rings, record);
        return;
    }
    if (record->type == RECORD_PROBE_HIT) {
        hand_over(rings, record);
        return;
    }
    if (!task_filter_keeps(&rings->sampler.filter, record))
        return;
    rings->last_time = MAX(rings->last_time, record->time);
    if (record->type == PERF_RECORD_SAMPLE)
        add_sample(rings, entry, record);
    else if (record->type == PERF_RECORD_LOST)
        add_kernels_loss(rings, record);
    else
        hand_over(rings, record);
}

static void pump(struct live_source *source, bool wants_all)
{
    struct ring_source *rings = (struct ring_source *)source;
    if (rings->sampler.walker)
        kernel_walker_work(rings->sampler.walker);
    /* The counts come first: a batch can take long, as when it meets a JVM, and they would then be
     * of samples that are still to come. */
    bool reads = wants_all ||
                 (rings->last_time >= rings->next_reading && !rings->sampler.open.holders.count &&
                  rings->sampler.open.open.count <= MOST_READ_OFTEN);
    AUTO_FREE struct event_figures *figures = reads ? read_events(rings, false) : NULL;
    const struct batch *batch = drain_take(rings->drain, reads);
    if (batch->counts.hits_lost_to)
        hand_over(rings, &(struct record){.type = RECORD_LOST_HITS,
                                          .time = batch->counts.hits_lost_from,
                                          .lost = batch->counts.hits_lost_to});
    for (size_t at = 0;
         delivery_next(&rings->delivery, batch, rings->sampler.events, &rings->sink, &at);)
        vec_each (next, &rings->delivery.records)
            add_entry(rings, next->entry, &next->record);
    if (rings->sampler.walker) /* these samples may have called for a load */
        kernel_walker_work(rings->sampler.walker);
    if (batch->counts.side_band_was_full) /* the count comes only with that ring's next record */
        hand_over(rings, &(struct record){.type = RECORD_LOST_SIDE_BAND, .time = rings->last_time});
    add_loss(rings, RING_SAMPLES, batch->counts.dropped);
    rings->sink.given_up[GIVEN_UP_DROPPED] += batch->counts.dropped;
    rings->sink.given_up[GIVEN_UP_THINNED] += batch->counts.thinned;
    if (reads) {
        rings->next_reading = rings->last_time + READING_INTERVAL;
        sampler_give_account(&rings->sampler, figures, &rings->sink);
    }
}

static struct error *open_rings(struct live_source *source, const struct source_setup *setup)
{
    struct ring_source *rings = (struct ring_source *)source;
    rings->sink = setup->sink;
    rings->own_pid = getpid();
    rings->user_events = (u32)setup->events->events.count;
    for (u32 i = 0; i < MIN(rings->user_events, 64); i++) {
        enum role role = event_role(&setup->events->events.items[i]);
        rings->time_events |= (u64)(role == ROLE_CLOCK || role == ROLE_CYCLES) << i;
    }
    TRY(sampler_open(&rings->sampler, setup));
    if (rings->sampler.walker && setup->sampling->unwind == UNWIND_KERNEL)
        TRY(kernel_walker_load(rings->sampler.walker));
    TRY(drain_create(&rings->sampler, &rings->drain));
    source->fd = drain_fd(rings->drain);
    return NULL;
}

static void describe(struct live_source *source)
{
    const struct ring_source *rings = (struct ring_source *)source;
    snapshot_kernel(&rings->sink.records);
    if (rings->sampler.has_all_wakes) /* this tells that they will come */
        hand_over(rings, &(struct record){.type = RECORD_WAKE, .wake.woken = NO_THREAD});
}

static void turn(struct live_source *source, u32 first, u32 end, bool is_on)
{
    event_set_turn(&((struct ring_source *)source)->sampler.open, first, end, is_on);
}

static void start(struct live_source *source)
{
    turn(source, 0, ALL_EVENTS, true);
}

static u64 due(const struct live_source *source)
{
    return drain_due(((const struct ring_source *)source)->drain);
}

static u64 stop(struct live_source *source)
{
    struct ring_source *rings = (struct ring_source *)source;
    turn(source, 0, ALL_EVENTS, false);
    u64 end = clock_now();
    if (rings->drain) {
        drain_stop(rings->drain);
        pump(source, false);
        give_last_account(rings);
    }
    drain_destroy(TAKE(rings->drain));
    delivery_deinit(&rings->delivery);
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
                                               .turn = turn,
                                               .due = due,
                                               .stop = stop,
                                               .destroy = destroy};
    struct ring_source *rings = xzalloc(1, sizeof(*rings));
    rings->source = (struct live_source){&ops, -1};
    return &rings->source;
}

bool ring_source_add_probe(struct live_source *source, int fd, i32 cpu, u64 *id)
{
    struct ring_source *rings = (struct ring_source *)source;
    vec_each (ring, &rings->sampler.rings.rings) {
        if (ring->kind != RING_PROBES || ring->cpu != cpu || ioctl(fd, PERF_EVENT_IOC_ID, id) != 0)
            continue;
        drain_add_id(rings->drain, rings->sampler.probes, *id);
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
    }
    errno = ENODEV;
    return false;
}
