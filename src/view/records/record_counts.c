#include "view/records/record_counts.h"

#include <inttypes.h>

#include "base/printable.h"
#include "event/hybrid/parts.h"
#include "view/records/record_text.h"

void record_counts_deinit(struct record_counts *counts)
{
    vec_deinit(&counts->of_event);
}

static struct event_counts *counts_of(struct record_counts *counts, u32 event)
{
    vec_extend_to(&counts->of_event, (size_t)event + 1);
    return &counts->of_event.items[event];
}

void record_counts_add(struct record_counts *counts, const struct record *record)
{
    counts->total++;
    if (record->type < ARRAY_SIZE(counts->of_type))
        counts->of_type[record->type]++;
    if (record->type == PERF_RECORD_LOST_SAMPLES)
        counts_of(counts, record->event)->lost += record->lost;
}

void record_counts_add_sample(struct record_counts *counts, u32 event)
{
    counts_of(counts, event)->samples++;
}

static void put_count(struct out *out, u32 type, u64 count)
{
    buffer_printf(&out->text, "%16s events: %10" PRIu64, record_type_name(type), count);
}

static void print_unless_zero(struct out *out, u32 type, u64 count)
{
    if (!count)
        return;
    put_count(out, type, count);
    out_newline(out);
}

void record_counts_print(struct out *out, struct record_counts *counts, const struct evlist *events)
{
    out_line(out, "\nAggregated stats:");
    put_count(out, 0, counts->total);
    out_newline(out);
    for (u32 type = 1; type < ARRAY_SIZE(counts->of_type); type++) {
        if (!counts->of_type[type])
            continue;
        put_count(out, type, counts->of_type[type]);
        out_line(out, "  (%4.1f%%)", percent_of(counts->of_type[type], counts->total));
    }
    for (u32 i = 0; i < events->events.count; i++) {
        struct event_counts own = *counts_of(counts, i);
        if (!own.samples && !own.lost)
            continue;
        printable_put(&out->text, event_recorded_name(&events->events.items[i]));
        out_line(out, " stats:");
        print_unless_zero(out, PERF_RECORD_SAMPLE, own.samples);
        print_unless_zero(out, PERF_RECORD_LOST_SAMPLES, own.lost);
    }
}
