#include "capture/perf/batch.h"

#include "event/record.h"

/* The kernel reserves room for the largest stack copy. Only what it filled is kept. */
static void copy_sample(struct batch *batch, const u8 *bytes, const struct sample *sample)
{
    size_t start = batch->bytes.count;
    u64 kept =
        start > BATCH_DROPS_STACKS_ABOVE ? 0 : sample->stack_size / sizeof(u64) * sizeof(u64);
    const u8 *rest = sample->stack + sample->stack_reserved + sizeof(u64);
    buffer_put(&batch->bytes, bytes, (size_t)(sample->stack - bytes) - sizeof(u64));
    buffer_u64(&batch->bytes, kept);
    buffer_put(&batch->bytes, sample->stack, kept);
    if (kept)
        buffer_u64(&batch->bytes, kept);
    buffer_put(&batch->bytes, rest, (size_t)(bytes + record_size(bytes, false) - rest));
    record_end(&batch->bytes, start);
}

static void copy_record(struct batch *batch, const u8 *bytes, const struct record *record)
{
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (is_sample && batch->bytes.count > BATCH_DROPS_SAMPLES_ABOVE) {
        batch->dropped++;
        return;
    }
    vec_push(&batch->entries,
             (struct batch_entry){record->time, batch->bytes.count, record->event});
    if (is_sample && record->sample.stack_reserved)
        copy_sample(batch, bytes, &record->sample);
    else
        buffer_put(&batch->bytes, bytes, record_size(bytes, false));
}

void batch_take_ring(struct batch *batch, const struct evlist *events, struct ring *ring,
                     u64 horizon, const struct clock *clock)
{
    ring_begin(ring);
    for (const u8 *bytes; (bytes = ring_peek(ring, &batch->scratch));) {
        struct record record;
        if (record_decode(events, bytes, &record)) {
            if (record.time > horizon && record.time <= clock_time(clock))
                break;
            copy_record(batch, bytes, &record);
        }
        ring_skip(ring, record_size(bytes, false));
    }
    ring_end(ring);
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
    batch->bytes.count = batch->entries.count = batch->dropped = 0;
}

void batch_deinit(struct batch *batch)
{
    buffer_deinit(&batch->bytes);
    vec_deinit(&batch->entries);
    buffer_deinit(&batch->scratch);
}
