/*
 * feed INPUT OUTPUT PASSES [alone]
 *
 * Gives the live path a recording by `perf record --call-graph dwarf` in place of the kernel's
 * rings, so many times over and as fast as it will take it, and writes what `ferv record -g` would.
 * With `alone`, one thread does all the unwinding. For each pass it prints the samples, the seconds
 * that the drain's copying took, and the seconds of all the rest.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "capture/perf/delivery.h"
#include "formats/header.h"
#include "pipeline/record/recorder.h"

/* What 64 busy CPUs make between two visits of the drain. */
#define SAMPLES_IN_BATCH 512

struct feed {
    struct live_source source;
    struct source_sink sink;
    struct recording recording;
    struct header_result header;
    struct batch batch;
    struct delivery delivery;
    long passes;
    bool is_alone;
};

/* Moves the ring's head on by a batch of the file's records. */
static bool write_batch(struct ring *ring, u64 size)
{
    __u64 *head = &ring->control->data_head;
    for (size_t samples = 0; *head < size && samples < SAMPLES_IN_BATCH;) {
        samples += load_u32(ring->data + *head, false) == PERF_RECORD_SAMPLE;
        *head += record_size(ring->data + *head, false);
    }
    return ring_has_news(ring);
}

static void hand_over(struct feed *feed, struct record *record)
{
    const struct perf_event_attr *attr = &feed->recording.events.events.items[record->event].attr;
    if (record_is_mmap(record) && (record->misc & PERF_RECORD_MISC_MMAP_DATA))
        return; /* perf asks for these, and ferv does not */
    record->event = 0;
    if (record->type == PERF_RECORD_SAMPLE)
        feed->sink.unwind(feed->sink.records.context, record, attr->sample_regs_user,
                          REACH_WHILE_FRESH);
    record_sink_add(&feed->sink.records, record);
}

static void feed_once(struct feed *feed)
{
    const struct evlist *events = &feed->recording.events;
    struct perf_event_mmap_page control = {0};
    struct ring ring = {.control = &control, .data = feed->header.data.at, .size = BIT(62)};
    u64 samples = 0, copying = 0, start = clock_now();
    while (write_batch(&ring, cursor_left(&feed->header.data))) {
        u64 before = clock_now();
        batch_clear(&feed->batch);
        batch_take_ring(&feed->batch, events, &ring, UINT64_MAX, &SYSTEM_CLOCK);
        copying += clock_now() - before;
        samples += feed->batch.counts.samples;
        batch_sort(&feed->batch);
        for (size_t at = 0; delivery_next(&feed->delivery, &feed->batch, events, &feed->sink, &at);)
            vec_each (next, &feed->delivery.records)
                hand_over(feed, &next->record);
    }
    printf("%" PRIu64 " %.6f %.6f\n", samples, ns_to_seconds(copying),
           ns_to_seconds(clock_now() - start - copying));
}

static struct error *open_feed(struct live_source *source, const struct source_setup *setup)
{
    struct feed *feed = (struct feed *)source;
    feed->sink = setup->sink;
    if (feed->is_alone)
        feed->sink.foresee = NULL;
    return NULL;
}

static void pump(struct live_source *source, UNUSED bool wants_all)
{
    for (struct feed *feed = (struct feed *)source; feed->passes; feed->passes--)
        feed_once(feed);
}

static u64 stop(struct live_source *source)
{
    pump(source, true);
    return clock_now();
}

static void destroy(struct live_source *source)
{
    struct feed *feed = (struct feed *)source;
    delivery_deinit(&feed->delivery);
    batch_deinit(&feed->batch);
    recording_deinit(&feed->recording);
}

int main(int count, char **words)
{
    static const struct live_source_ops ops = {
        .open = open_feed, .pump = pump, .stop = stop, .destroy = destroy};
    if (count < 4)
        return 2;
    struct feed feed = {.source = {&ops, -1}, .passes = atol(words[3]), .is_alone = count > 4};
    struct record_request request = {.target.command = (char *[]){"true", NULL},
                                     .sampling.stacks = STACKS_UNWOUND,
                                     .source = &feed.source,
                                     .output = words[2],
                                     .command_line = words};
    struct record_result result = {0};
    struct input_file file;
    struct error *error = input_file_open(&file, words[1], true);
    error = error ? error : header_read(&file, NULL, &feed.recording, &feed.header);
    if (!error) {
        struct event *event =
            evlist_add(&request.events, &feed.recording.events.events.items->attr, NULL);
        sampling_configure(&request.sampling, event->attr.sample_regs_user, event);
        error = record_run(&request, NULL, &result);
    }
    if (error)
        fprintf(stderr, "feed: %s\n", error->message);
    int status = error != NULL;
    error_destroy(error);
    tally_deinit(&result.tally);
    record_request_deinit(&request);
    input_file_close(&file);
    return status;
}
