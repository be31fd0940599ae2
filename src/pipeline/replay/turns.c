#include "pipeline/replay/turns.h"

#include "machine/thread_tracker.h"

static void add_turn(void *history, struct thread_track *track, const struct interval *interval)
{
    if (interval->state == STATE_RUNNING)
        history_add_record(history, &(struct record){.type = RECORD_INTERVALS,
                                                     .pid = track->pid,
                                                     .tid = track->tid,
                                                     .intervals = {.items = interval, .count = 1}});
}

static bool shows_running(const struct evlist *events, const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        return !event_is_waiting(&events->events.items[record->event]);
    return record_is_switch(record) && (record->misc & PERF_RECORD_MISC_SWITCH_OUT);
}

/* One that has exited has no track, and may yet be sampled and leave its CPU. */
static bool is_new(const struct thread_tracker *tracker, const struct history *history, i32 tid)
{
    return !idmap_get(&tracker->tracks, (u32)tid) && history_find_life(history, tid) == NO_LIFE;
}

void turns_read(struct reader *reader, const struct evlist *events, struct history *history)
{
    struct thread_tracker tracker;
    u64 first = 0, last = 0;
    size_t position = 0;
    thread_tracker_init(&tracker,
                        &(struct tracker_client){.track_size = sizeof(struct thread_track),
                                                 .add = add_turn,
                                                 .context = history});
    for (struct record record; reader_next(reader, &record);) {
        /* A record with no time describes what was there before. Thread 0 is an idle CPU. */
        if (!record.time || record.tid <= 0)
            continue;
        first = first ? first : record.time;
        last = MAX(last, record.time);
        /* No record tells of a turn that began before the recording did. */
        if (shows_running(events, &record) && is_new(&tracker, history, record.tid))
            thread_tracker_change(&tracker, thread_tracker_get(&tracker, record.pid, record.tid),
                                  STATE_RUNNING, first - 1, false);
        thread_tracker_apply(&tracker, &record);
        if (record.type == PERF_RECORD_EXIT)
            history_add_record(history, &record);
    }
    for (struct thread_track *track; (track = idmap_next(&tracker.tracks, &position));)
        thread_tracker_change(&tracker, track, STATE_UNKNOWN, last, true);
    thread_tracker_deinit(&tracker);
}
