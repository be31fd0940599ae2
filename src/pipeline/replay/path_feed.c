#include "pipeline/replay/path_feed.h"

#include "base/clock.h"
#include "event/waiting.h"

enum gap_label {
    UNKNOWN_STATE,
    BETWEEN_SAMPLES,
    IN_KERNEL,
};

static const char *const labels[] = {"[not sampled: starts and exits]", "[ran between samples]",
                                     "[not sampled: kernel]"};

/* Above the labels that format 1 numbered, and below all that have codes. */
static u64 address_of(size_t label)
{
    return WAIT_LABELS_START + (UINT16_MAX + label) * WAIT_LABEL_SIZE;
}

void path_feed_init(struct path_feed *feed, struct path *path, const struct evlist *events)
{
    *feed = (struct path_feed){.path = *path,
                               .event = (u32)events->events.count - 1,
                               .hides_kernel = events->events.items[0].attr.exclude_kernel};
    *path = (struct path){0};
}

void path_feed_deinit(struct path_feed *feed)
{
    path_deinit(&feed->path);
    vec_deinit(&feed->parts);
}

static struct record name_label(size_t label)
{
    return (struct record){
        .type = PERF_RECORD_KSYMBOL,
        .ksymbol = {address_of(label), WAIT_LABEL_SIZE, PERF_RECORD_KSYMBOL_TYPE_OOL, 0,
                    labels[label], wait_label_code((struct wait_label){.state = STATE_RUNNING})}};
}

static struct record sample_of_gap(struct path_feed *feed, const struct path_gap *gap)
{
    feed->chain[0] = PERF_CONTEXT_KERNEL;
    feed->chain[1] =
        address_of(!gap->is_running                                       ? UNKNOWN_STATE
                   : feed->hides_kernel && gap->length > 10 * MILLISECOND ? IN_KERNEL
                                                                          : BETWEEN_SAMPLES);
    return (struct record){
        .type = PERF_RECORD_SAMPLE,
        .misc = PERF_RECORD_MISC_KERNEL,
        .event = feed->event,
        .time = gap->time,
        .pid = gap->pid,
        .tid = gap->tid,
        .cpu = -1,
        .sample = {.ip = feed->chain[1],
                   .period = gap->length,
                   .callchain = {(const u8 *)feed->chain, ARRAY_SIZE(feed->chain), false}}};
}

/* Returns whether it lies on the path. */
static bool weigh(struct path_feed *feed, struct record *record)
{
    const struct path *path = &feed->path;
    size_t number = feed->next_sample++;
    feed->parts.count = 0;
    while (feed->next_piece < path->pieces.count &&
           path->pieces.items[feed->next_piece].sample == number)
        vec_push(&feed->parts, path->pieces.items[feed->next_piece++].interval);
    feed->list = (struct interval_list){.items = feed->parts.items, .count = feed->parts.count};
    record->event = feed->event;
    record->sample.period = number < path->weights.count ? path->weights.items[number] : 0;
    record->sample.intervals = feed->parts.count ? &feed->list : NULL;
    record->sample.counts.count = 0;
    return record->sample.period;
}

bool path_feed_next(struct path_feed *feed, struct reader *reader, struct record *record)
{
    if (feed->labels_named < ARRAY_SIZE(labels)) {
        *record = name_label(feed->labels_named++);
        return true;
    }
    while (!feed->holds && !feed->has_ended) {
        feed->has_ended = !reader_next(reader, &feed->held);
        feed->holds =
            !feed->has_ended && (feed->held.type != PERF_RECORD_SAMPLE || weigh(feed, &feed->held));
    }
    if (feed->next_gap < feed->path.gaps.count &&
        (feed->has_ended || feed->path.gaps.items[feed->next_gap].time <= feed->held.time)) {
        *record = sample_of_gap(feed, &feed->path.gaps.items[feed->next_gap++]);
        return true;
    }
    *record = feed->held;
    feed->holds = false;
    return !feed->has_ended;
}
