#include "event/tally.h"

#include "base/clock.h"

/* The next tick ends a throttle. A longer gap is time in which the thread was not running. */
#define LONGEST_TICK (10 * MILLISECOND)

static void add_throttle(struct tally *tally, const struct record *record)
{
    struct throttle wanted = {.key = {record->event, record->cpu}};
    struct throttle *throttle = table_get(&tally->throttled, wanted.key);
    if (record->type == PERF_RECORD_UNTHROTTLE && throttle->since && record->time > throttle->since)
        tally->throttled_time += MIN(record->time - throttle->since, LONGEST_TICK);
    tally->throttles += record->type == PERF_RECORD_THROTTLE;
    throttle->since = record->type == PERF_RECORD_THROTTLE ? record->time : 0;
}

void tally_add(struct tally *tally, const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        tally->first_time = tally->samples++ ? MIN(tally->first_time, record->time) : record->time;
        tally->last_time = MAX(tally->last_time, record->time);
        tally->walks[record->sample.walk_end]++;
        break;
    case PERF_RECORD_LOST:
        tally->lost_in_rings += record->lost;
        break;
    case PERF_RECORD_LOST_SAMPLES:
        tally->lost_by_event += record->lost;
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        add_throttle(tally, record);
        break;
    default:
        break;
    }
}

void tally_deinit(struct tally *tally)
{
    table_deinit(&tally->throttled);
    table_deinit(&tally->cut_places);
    strpool_deinit(&tally->strings);
}

u64 tally_lost(const struct tally *tally)
{
    /* Recent versions of perf end a file by stating, event by event, the same losses again. */
    return MAX(tally->lost_in_rings, tally->lost_by_event);
}

u64 tally_walked(const struct tally *tally)
{
    return tally->samples - tally->walks[WALK_NOT_DONE];
}

u64 tally_cut(const struct tally *tally)
{
    return tally_walked(tally) - tally->walks[WALK_WHOLE] - tally->walks[WALK_COMPLETED];
}

static double percent_of_walked(const struct tally *tally, enum walk_end end)
{
    u64 walked = tally_walked(tally);
    u64 tenths = walked ? tally->walks[end] * 1000 / walked : 0;
    return (double)tenths / 10;
}

double tally_whole_percent(const struct tally *tally)
{
    return percent_of_walked(tally, WALK_WHOLE);
}

double tally_completed_percent(const struct tally *tally)
{
    return percent_of_walked(tally, WALK_COMPLETED);
}

void tally_put_stack_shares(buffer *line, const struct tally *tally)
{
    if (tally_walked(tally))
        buffer_printf(line, ", %.1f%% whole stacks", tally_whole_percent(tally));
    if (tally_completed_percent(tally) > 0)
        buffer_printf(line, ", %.1f%% completed from the running process",
                      tally_completed_percent(tally));
}
