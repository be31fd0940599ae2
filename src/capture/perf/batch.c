#include "capture/perf/batch.h"

#include "base/hash.h"
#include "event/record.h"

#define MOST_THINNING 1024
#define ROOM_FOR_MMAP 512
#define ROOM_FOR_HIT 256

/* The kernel reserves room for the largest stack copy. Only what it filled is kept. */
static void copy_sample(struct batch *batch, const u8 *bytes, const struct sample *sample,
                        bool keeps_stack)
{
    size_t start = batch->bytes.count;
    u64 kept = keeps_stack ? sample->stack_size / sizeof(u64) * sizeof(u64) : 0;
    const u8 *rest = sample->stack + sample->stack_reserved + sizeof(u64);
    buffer_put(&batch->bytes, bytes, (size_t)(sample->stack - bytes) - sizeof(u64));
    buffer_u64(&batch->bytes, kept);
    buffer_put(&batch->bytes, sample->stack, kept);
    if (kept)
        buffer_u64(&batch->bytes, kept);
    buffer_put(&batch->bytes, rest, (size_t)(bytes + record_size(bytes, false) - rest));
    record_end(&batch->bytes, start);
}

/* How far the batch is past its backlog, in eighths of that, from 1. */
static u64 excess(const struct batch *batch)
{
    return batch->backlog && batch->bytes.count > batch->backlog
               ? 1 + (batch->bytes.count - batch->backlog) / (batch->backlog / 8)
               : 0;
}

/* Only the period can carry a weight. Loads are weighed by latency, and branches are counted. */
static bool can_be_thinned(const struct perf_event_attr *attr)
{
    u64 unweighed = PERF_SAMPLE_READ | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT |
                    (event_has_lbr_stack(attr) ? 0 : PERF_SAMPLE_BRANCH_STACK);
    return attr->freq && (attr->sample_type & PERF_SAMPLE_PERIOD) &&
           !(attr->sample_type & unweighed);
}

/* Returns whether to keep it. */
static bool admit_sample(struct batch *batch, const struct perf_event_attr *attr,
                         const struct record *record, struct batch_entry *entry)
{
    bool thins = can_be_thinned(attr);
    u64 over = excess(batch);
    batch->counts.samples++;
    batch->counts.copies += record->sample.stack_size != 0;
    batch->counts.thinnable += thins;
    batch->counts.thinnable_walks += thins && record->sample.kernel_walk;
    if (over > (thins ? 8 : 4)) {
        batch->counts.dropped++;
        return false;
    }
    entry->has_lost_stack = !thins && over && record->sample.stack_size;
    entry->weight = thins ? (u16)MIN((u64)MAX(batch->thinning, 1) << over, MOST_THINNING) : 1;
    bool is_kept = entry->weight == 1 ||
                   hash_mix(hash_mix(0, record->time), (u32)record->tid) % entry->weight == 0;
    batch->counts.thinned += !is_kept;
    return is_kept;
}

static void copy_record(struct batch *batch, const struct evlist *events, const u8 *bytes,
                        const struct record *record)
{
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    struct batch_entry entry = {record->time, batch->bytes.count, record->event, 1, false};
    if (is_sample &&
        !admit_sample(batch, &events->events.items[record->event].attr, record, &entry))
        return;
    batch->counts.side_band += !is_sample && !record_is_switch(record) &&
                               record->type != RECORD_WALK_MISS && record->type != RECORD_PROBE_HIT;
    batch->counts.execs += record_is_exec(record);
    vec_push(&batch->entries, entry);
    if (is_sample && record->sample.stack_reserved)
        copy_sample(batch, bytes, &record->sample, !entry.has_lost_stack);
    else
        buffer_put(&batch->bytes, bytes, record_size(bytes, false));
}

static void note_lost_hits(struct batch_counts *counts, u64 from, u64 to)
{
    counts->hits_lost_from = MIN(from, counts->hits_lost_to ? counts->hits_lost_from : to);
    counts->hits_lost_to = to;
}

void batch_take_ring(struct batch *batch, const struct evlist *events, struct ring *ring,
                     u64 horizon, const struct clock *clock)
{
    if (!ring_has_news(ring))
        return;
    u64 last_time = 0;
    ring_begin(ring);
    for (const u8 *bytes; (bytes = ring_peek(ring, &batch->scratch));) {
        struct record record;
        if (record_decode(events, bytes, &record)) {
            if (record.time > horizon && record.time <= clock_time(clock))
                break;
            copy_record(batch, events, bytes, &record);
            last_time = record.time;
        }
        ring_skip(ring, record_size(bytes, false));
    }
    u64 room = ring_end(ring);
    batch->counts.side_band_was_full |= ring->kind == RING_SIDE_BAND && room < ROOM_FOR_MMAP;
    if (ring->kind == RING_PROBES && room < ROOM_FOR_HIT)
        note_lost_hits(&batch->counts, last_time ? last_time : horizon, clock_time(clock));
}

static int compare_entries(const void *left, const void *right)
{
    const struct batch_entry *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

void batch_sort(struct batch *batch)
{
    vec_sort(&batch->entries, compare_entries);
}

void batch_clear(struct batch *batch)
{
    batch->bytes.count = batch->entries.count = 0;
    batch->counts = (struct batch_counts){0};
}

void batch_deinit(struct batch *batch)
{
    buffer_deinit(&batch->bytes);
    vec_deinit(&batch->entries);
    buffer_deinit(&batch->scratch);
}
