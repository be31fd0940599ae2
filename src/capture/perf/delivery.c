#include "capture/perf/delivery.h"

/* A longer stretch would have more walks spoilt by new maps, and their frames leave the cache. */
#define SAMPLES_IN_STRETCH 512
#define RECORDS_IN_STRETCH 4096
/* With no copy among them, records gain nothing by waiting, and are used while they are cached. */
#define RECORDS_WITHOUT_COPIES 32
#define PREFETCHED KIB

bool delivery_next(struct delivery *delivery, const struct batch *batch,
                   const struct evlist *events, const struct source_sink *sink, size_t *position)
{
    size_t end = MIN(batch->entries.count, *position + RECORDS_IN_STRETCH);
    if (*position == end)
        return false;
    delivery->records.count = delivery->samples.count = 0;
    vec_reserve(&delivery->records, end - *position);
    while (*position < end && delivery->samples.count < SAMPLES_IN_STRETCH) {
        struct delivered_record *next = &delivery->records.items[delivery->records.count];
        next->entry = &batch->entries.items[(*position)++];
        size_t offset = next->entry->offset;
        /* The drain wrote them on another CPU, and the next records mostly follow this one. */
        prefetch_bytes(batch->bytes.items + offset, MIN(PREFETCHED, batch->bytes.count - offset));
        if (!record_decode(events, batch->bytes.items + offset, &next->record))
            continue;
        delivery->records.count++;
        const struct perf_event_attr *attr = &events->events.items[next->record.event].attr;
        if (next->record.type == PERF_RECORD_SAMPLE && event_copies_stack(attr) &&
            !next->record.sample.kernel_walk)
            vec_push(&delivery->samples,
                     (struct coming_sample){&next->record, attr->sample_regs_user});
        if (!delivery->samples.count && delivery->records.count == RECORDS_WITHOUT_COPIES)
            break;
    }
    if (sink->foresee)
        sink->foresee(sink->records.context, delivery->samples.items, delivery->samples.count);
    return true;
}

void delivery_deinit(struct delivery *delivery)
{
    vec_deinit(&delivery->records);
    vec_deinit(&delivery->samples);
}
