#include "view/push/packer.h"

#include "view/push/merged_stacks.h"
#include "view/push/profile_types.h"
#include "view/push/pyroscope.h"

/* Each part repeats the names that it needs, so large ones cost least. But a tenant's machines
 * share one burst, and a part that needs all of it may wait for ever. */
#define FULL_PART (PYROSCOPE_BURST * 3 / 4)
/* The rest is for the profile's header and its labels. */
#define LARGEST_PART                                                                               \
    (PYROSCOPE_BURST - (u64)PYROSCOPE_LABELS * (PYROSCOPE_LABEL_NAME + PYROSCOPE_LABEL_VALUE))
/* A date that lies further back than this is from a clock that was set. */
#define MOST_OVERLAP (10 * SECOND)

struct packing {
    struct symbolizer *symbolizer;
    struct pprof_style style;
    struct merged_stacks merged;
};

/* Starts the encoder with stacks from `first`, up to `end` at most. Returns where it stopped. */
static size_t fill(struct pprof_encoder *encoder, const struct packing *packing, size_t first,
                   size_t end)
{
    pprof_encoder_init(encoder, packing->symbolizer, packing->style);
    for (; first < end && encoder->profile.count < FULL_PART; first++) {
        const struct merged_stack *stack = &packing->merged.stacks.items[first];
        pprof_encoder_add_sample(encoder, packing->merged.locations.items + stack->first,
                                 stack->depth, stack->weight, stack->thread);
    }
    return first;
}

static void pack_event(struct packer *packer, const struct packing *packing, u64 until,
                       struct parcel *parcel)
{
    size_t count = packing->merged.stacks.count;
    for (size_t first = 0, end; first < count; first = end) {
        struct pprof_encoder encoder;
        struct parcel_part part = {.from = packer->free_date,
                                   .until = MAX(until, packer->free_date)};
        end = fill(&encoder, packing, first, MIN(count, first + PYROSCOPE_SAMPLES));
        if (encoder.profile.count > LARGEST_PART && end > first + 1) {
            pprof_encoder_deinit(&encoder);
            end = fill(&encoder, packing, first, end - 1);
        }
        /* Durations add up where profiles are merged, so only the first part has one. */
        pprof_encoder_finish(&encoder, part.from, first ? 0 : part.until - part.from, &part.body);
        part.size = encoder.profile.count;
        part.body.capacity = part.body.count; /* it may wait for minutes */
        part.body.items = xreallocarray(part.body.items, part.body.count, 1);
        vec_push(&parcel->parts, part);
        packer->free_date += MILLISECOND;
        pprof_encoder_deinit(&encoder);
    }
}

/* Chooses the first part's date, and returns that of the recording's end. */
static u64 start_dating(struct packer *packer, const struct recording *recording)
{
    u64 start = recording->facts[FACT_START_DATE], length = recording->facts[FACT_WALL_TIME];
    u64 end = start ? start + length : clock_read(CLOCK_REALTIME);
    /* The start of a very long one would be refused as too old. */
    start = end - MIN(length, PYROSCOPE_OLDEST / 2);
    if (start > packer->free_date || packer->free_date - start > MOST_OVERLAP)
        packer->free_date = start;
    return end;
}

void packer_pack(struct packer *packer, const struct selection *selection,
                 const struct recording *recording, struct parcel *parcel)
{
    struct profile_types types;
    u64 until = start_dating(packer, recording);
    profile_types_init(&types, selection->events);
    thread_labels_age(&packer->labels, clock_now());
    for (u32 event = 0; event < selection->events->events.count; event++) {
        if (selection->event != ALL_EVENTS && selection->event != event)
            continue;
        struct packing packing = {.symbolizer = selection->symbolizer,
                                  .style = types.styles.items[event]};
        struct selection of_event = *selection;
        of_event.event = event;
        merged_stacks_init(&packing.merged, &of_event, &packer->labels);
        pack_event(packer, &packing, until, parcel);
        merged_stacks_deinit(&packing.merged);
    }
    profile_types_deinit(&types);
}

void packer_deinit(struct packer *packer)
{
    thread_labels_deinit(&packer->labels);
}
