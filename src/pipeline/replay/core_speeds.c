#include "pipeline/replay/core_speeds.h"

#include <math.h>

#include "base/text.h"
#include "event/hybrid/parts.h"
#include "event/roles.h"

/* In cycles a nanosecond. Below, the thread has paused; above, it came from another CPU. */
#define SLOWEST_CLOCK 0.25
#define FASTEST_CLOCK 8.0
#define STEPS_AN_OCTAVE 32
#define FEWEST_GAPS 8
/* A clock rate is a peak: this share of the cycles lies within so many steps, about a tenth. */
#define LEAST_IN_PEAK 0.3
#define PEAK_STEPS 4

void core_speeds_add(struct core_speeds *speeds, const struct record *record)
{
    struct last_sample wanted = {.key = {record->event, record->tid, record->cpu}};
    struct last_sample *last = table_get(&speeds->last, wanted.key);
    u64 gap = last->time && record->time > last->time ? record->time - last->time : 0;
    double rate = gap ? (double)record->sample.period / (double)gap : 0;
    last->time = record->time;
    if (rate < SLOWEST_CLOCK || rate > FASTEST_CLOCK)
        return;
    struct rate_bin step = {
        .key = {record->event, (u32)(log2(rate / SLOWEST_CLOCK) * STEPS_AN_OCTAVE)}};
    struct rate_bin *bin = table_get(&speeds->bins, step.key);
    bin->cycles += (double)record->sample.period;
    bin->time += (double)gap;
    bin->gaps++;
}

static double cycles_near(const struct core_speeds *speeds, const struct rate_bin *middle)
{
    double cycles = 0;
    vec_each (bin, &speeds->bins)
        if (bin->key.event == middle->key.event &&
            abs((int)bin->key.step - (int)middle->key.step) <= PEAK_STEPS)
            cycles += bin->cycles;
    return cycles;
}

/* These two give nanoseconds a cycle, or 0. */
static double time_by_samples(const struct core_speeds *speeds, u32 event)
{
    double all = 0, faster = 0;
    u64 gaps = 0;
    vec_each (bin, &speeds->bins) {
        all += bin->key.event == event ? bin->cycles : 0;
        gaps += bin->key.event == event ? bin->gaps : 0;
    }
    struct rate_bin wanted = {
        .key = {event, (u32)(log2(FASTEST_CLOCK / SLOWEST_CLOCK) * STEPS_AN_OCTAVE) + 1}};
    while (gaps >= FEWEST_GAPS && wanted.key.step--) {
        const struct rate_bin *bin = table_find(&speeds->bins, wanted.key);
        if (bin && (faster += bin->cycles) >= all / 4)
            return cycles_near(speeds, bin) >= LEAST_IN_PEAK * all ? bin->time / bin->cycles : 0;
    }
    return 0;
}

static double time_by_counter(const struct recording *recording, const char *pmu)
{
    AUTO_FREE char *prefix = xasprintf("%s/", pmu);
    for (size_t i = 0; i < recording->counts.values.count; i++) {
        const struct event *event = &recording->counted.events.items[i];
        const struct count *count = &recording->counts.values.items[i];
        if (text_starts(event->name, prefix) && event_role(event) == ROLE_CYCLES &&
            count->state == COUNT_READ && count->value)
            return (double)count->running / (double)count->value;
    }
    return 0;
}

/* A part whose speed is unknown is given the mean of the others'. */
static void time_parts(const struct core_speeds *speeds, const struct recording *recording,
                       struct event_part *first)
{
    double sum = 0, known = 0;
    for (struct event_part *part = first; part; part = part->next) {
        part->unit_time = time_by_counter(recording, part->pmu);
        if (!part->unit_time)
            part->unit_time = time_by_samples(speeds, part->event);
        part->is_timed = part->unit_time > 0;
        sum += part->unit_time;
        known += part->is_timed;
    }
    for (struct event_part *part = first; part; part = part->next)
        if (!part->is_timed)
            part->unit_time = known ? sum / known : 1;
}

void core_speeds_settle(struct core_speeds *speeds, struct recording *recording)
{
    vec_each (event, &recording->events.events)
        if (event_is_merged(event) && !event_is_absorbed(event) && event_role(event) == ROLE_CYCLES)
            time_parts(speeds, recording, event->part);
}

void core_speeds_deinit(struct core_speeds *speeds)
{
    table_deinit(&speeds->last);
    table_deinit(&speeds->bins);
}
