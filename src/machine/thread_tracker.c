#include "machine/thread_tracker.h"

void thread_tracker_init(struct thread_tracker *tracker, const struct tracker_client *client)
{
    *tracker = (struct thread_tracker){.client = *client};
}

static void destroy_track(const struct thread_tracker *tracker, struct thread_track *track)
{
    if (tracker->client.drop)
        tracker->client.drop(tracker->client.context, track);
    free(track);
}

void thread_tracker_deinit(struct thread_tracker *tracker)
{
    size_t position = 0;
    for (struct thread_track *track; (track = idmap_next(&tracker->tracks, &position));)
        destroy_track(tracker, track);
    idmap_deinit(&tracker->tracks);
}

struct thread_track *thread_tracker_get(struct thread_tracker *tracker, i32 pid, i32 tid)
{
    struct thread_track *track = idmap_get(&tracker->tracks, (u32)tid);
    if (!track) {
        track = xzalloc(1, tracker->client.track_size);
        *track = (struct thread_track){.pid = pid, .tid = tid, .cpu = -1};
        idmap_set(&tracker->tracks, (u32)tid, track);
    }
    return track;
}

static bool is_active(enum run_state state)
{
    return state == STATE_RUNNING || state == STATE_RUNNABLE;
}

static void set_state(struct thread_tracker *tracker, struct thread_track *track,
                      enum run_state state, u64 time)
{
    if (!tracker->active && tracker->last_change)
        tracker->totals.all_blocked += time - MIN(time, tracker->last_change);
    tracker->active += (size_t)is_active(state) - is_active(track->state);
    tracker->last_change = MAX(tracker->last_change, time);
    track->state = state;
}

static void add_interval(struct thread_tracker *tracker, struct thread_track *track,
                         const struct interval *interval)
{
    tracker->totals.running += interval->state == STATE_RUNNING ? interval->time : 0;
    tracker->totals.runnable += interval->state == STATE_RUNNABLE ? interval->time : 0;
    tracker->client.add(tracker->client.context, track, interval);
}

/* The track's present interval, if it ended at `time`. */
static struct interval interval_until(const struct thread_track *track, u64 time, bool is_trusted)
{
    time = MAX(time, track->since);
    return (struct interval){.start = track->since,
                             .end = time,
                             .time = time - track->since,
                             .turns = 1,
                             .cpu = track->cpu,
                             .ending = UNKNOWN_ENDING,
                             .state = is_trusted ? track->state : STATE_UNKNOWN};
}

static void move_on(struct thread_tracker *tracker, struct thread_track *track,
                    const struct interval *ended, enum run_state state)
{
    set_state(tracker, track, state, ended->end);
    if (track->is_polled)
        return;
    track->since = ended->end;
    add_interval(tracker, track, ended);
}

void thread_tracker_change(struct thread_tracker *tracker, struct thread_track *track,
                           enum run_state state, u64 time, bool is_trusted)
{
    struct interval ended = interval_until(track, time, is_trusted);
    move_on(tracker, track, &ended, state);
}

bool thread_tracker_cut_wait(struct thread_tracker *tracker, struct thread_track *track, u64 time,
                             struct interval *part)
{
    if (track->is_polled || track->state < STATE_RUNNABLE || time <= track->since)
        return false;
    *part = interval_until(track, time, true);
    part->turns = 0;
    track->since = time;
    tracker->totals.runnable += part->state == STATE_RUNNABLE ? part->time : 0;
    return true;
}

void thread_tracker_switch(struct thread_tracker *tracker, struct thread_track *track,
                           enum run_state state, u64 time, i32 cpu)
{
    bool takes_cpu = state == STATE_RUNNING, had_cpu = track->state == STATE_RUNNING;
    struct interval ended = interval_until(track, time, takes_cpu != had_cpu);
    track->cpu = cpu;
    move_on(tracker, track, &ended, state);
}

void thread_tracker_wake(struct thread_tracker *tracker, struct thread_track *track, u64 time,
                         i32 waker)
{
    if (is_active(track->state)) /* it has not gone to sleep, or the news has come twice */
        return;
    struct interval ended = interval_until(track, time, true);
    ended.ending = (struct ending){ENDING_WOKEN, waker};
    move_on(tracker, track, &ended, STATE_RUNNABLE);
}

static enum run_state state_after_switch(const struct record *record)
{
    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        return STATE_RUNNING;
    return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_RUNNABLE : STATE_BLOCKED;
}

/* A thread that is not its process's first takes over that one's id, and has no exit record. */
static void start_program(struct thread_tracker *tracker, const struct record *exec)
{
    size_t position = 0;
    for (struct thread_track *track; (track = idmap_next(&tracker->tracks, &position));)
        if (track->pid == exec->pid && track->state == STATE_RUNNING)
            thread_tracker_change(tracker, track, STATE_UNKNOWN, exec->time, true);
    thread_tracker_change(tracker, thread_tracker_get(tracker, exec->pid, exec->tid), STATE_RUNNING,
                          exec->time, false);
}

void thread_tracker_apply(struct thread_tracker *tracker, const struct record *record)
{
    struct thread_track *known = idmap_get(&tracker->tracks, (u32)record->tid);
    bool runs = known && known->state == STATE_RUNNING;
    if (record->type == PERF_RECORD_EXIT && known) {
        known->cpu = record->cpu;
        thread_tracker_change(tracker, known, STATE_UNKNOWN, record->time, runs);
        idmap_remove(&tracker->tracks, (u32)record->tid);
        destroy_track(tracker, known);
    } else if (record_is_switch(record)) {
        thread_tracker_switch(tracker,
                              known ? known : thread_tracker_get(tracker, record->pid, record->tid),
                              state_after_switch(record), record->time, record->cpu);
    } else if (record_is_exec(record) && !runs) { /* where a command's first turn starts */
        start_program(tracker, record);
    } else if (record->type == PERF_RECORD_FORK && !known) {
        thread_tracker_change(tracker, thread_tracker_get(tracker, record->pid, record->tid),
                              STATE_RUNNABLE, record->time, false);
    }
}

/* The kernel's totals can lag and then jump. What does not fit in a span is left for the next. */
static u64 take_time(u64 *taken, u64 total, u64 room)
{
    u64 more = MIN(total - MIN(total, *taken), room);
    *taken += more;
    return more;
}

static void add_share(struct thread_tracker *tracker, struct thread_track *track,
                      struct interval span, enum run_state state, u64 time)
{
    span.state = state;
    span.time = time;
    span.turns = 0;
    if (time)
        add_interval(tracker, track, &span);
}

/* Where it was blocked at just one of the two looks, its blocked time is put at that end. */
void thread_tracker_look(struct thread_tracker *tracker, struct thread_track *track,
                         const struct record_look *look, u64 time)
{
    struct interval active = interval_until(track, look->read_time ? look->read_time : time, true),
                    blocked = active;
    bool was_blocked = track->was_blocked, is_blocked = look->state == STATE_BLOCKED;
    set_state(tracker, track, look->state, active.end);
    if (!look->read_time)
        return;
    track->since = active.end;
    track->was_blocked = is_blocked;
    if (look->is_first || !track->is_polled) {
        track->is_polled = true;
        track->ran = look->ran;
        track->was_ready = look->was_ready;
        return;
    }
    u64 ran = take_time(&track->ran, look->ran, active.time);
    u64 was_ready = take_time(&track->was_ready, look->was_ready, active.time - ran);
    blocked.time -= ran + was_ready;
    if (was_blocked && !is_blocked)
        blocked.end = active.start = blocked.start + blocked.time;
    if (is_blocked && !was_blocked)
        blocked.start = active.end = blocked.end - blocked.time;
    add_share(tracker, track, active, STATE_RUNNING, ran);
    add_share(tracker, track, active, STATE_RUNNABLE, was_ready);
    add_share(tracker, track, blocked, STATE_BLOCKED, blocked.time);
}
