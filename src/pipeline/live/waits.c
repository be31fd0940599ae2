#include "pipeline/live/waits.h"

#include "capture/perf/pace.h"
#include "pipeline/live/slice.h"
#include "pipeline/live/wait_causes.h"
#include "pipeline/live/wait_pool.h"

#define LONG_WAIT_TICKS 3
#define POOL_TIME (500 * MILLISECOND)
#define POOL_TIME_WITH_NO_STACK (4 * POOL_TIME)
#define SWEEP_INTERVAL (POOL_TIME / 2)
#define MOST_LOOKS_A_BATCH 32
#define MOST_LONG_RUNS 500 /* in one sweep */

_Static_assert(POOL_TIME_WITH_NO_STACK + SWEEP_INTERVAL < WAITS_LATENESS, "pools are in time");

struct waiter {
    struct thread_track track;
    struct wait wait; /* the present one; or of a running thread, the one that it is entering */
    bool is_queued;
    struct ending waker; /* of the present wait, if it has had one */
    struct slice slice;
    u64 usual_run; /* see slice_run_stands_out() */
    interval_vec running;
    struct wait_pool pools[2]; /* runnable, blocked */
};

struct waits {
    struct waits_setup setup;
    struct thread_tracker tracker;
    struct wait_writer writer;
    struct lock_namer namer;
    struct clue_finder clues;
    const struct sample *running_stack; /* of the look that the tracker has been given */
    i32_vec queue;                      /* threads to look at, the longest blocked first */
    struct coarseness coarseness;
    u64 next_looks, last_sweep, next_sweep;
    u64 slice_length, stored; /* intervals since the last sweep */
    u32 long_runs;            /* since then, that were kept out of slices */
    bool is_started, has_lost_switches, hears_wakes;
};

/* So long a wait is sure to be looked at. */
static u64 long_wait(const struct waits *waits)
{
    return LONG_WAIT_TICKS * coarseness_tick(&waits->coarseness);
}

static struct wait_pool *pool_of(struct waiter *waiter, enum run_state state)
{
    return &waiter->pools[state == STATE_BLOCKED];
}

static void store_without_stack(struct waiter *waiter, const struct interval *interval)
{
    if (interval->time && interval->state == STATE_RUNNING)
        vec_push(&waiter->running, *interval);
    else if (interval->time)
        wait_pool_add_missed(pool_of(waiter, interval->state), interval);
}

static void end_slice(struct waits *waits, struct waiter *waiter)
{
    waits->stored += waiter->slice.count;
    vec_each (interval, &waiter->slice)
        store_without_stack(waiter, interval);
    slice_clear(&waiter->slice);
}

/* Leaves `wait` empty. */
static void end_wait(struct waits *waits, struct waiter *waiter, struct wait *wait)
{
    if (wait->length >= long_wait(waits))
        wait_write(&waits->writer, &waiter->track, wait);
    else if (wait->length)
        wait_pool_add_caught(pool_of(waiter, wait->intervals.items[0].state), wait);
    wait_clear(wait);
}

/* A stack means the same back to its process's last mmap, but JIT code changes without one. */
static void catch_stack(const struct waits *waits, const struct waiter *waiter, struct wait *wait,
                        const struct sample *stack)
{
    const struct process *process =
        idmap_get(&waits->setup.machine->processes, (u32)waiter->track.pid);
    kept_stack_set(&wait->stack, stack);
    wait->is_caught = true;
    wait->stack_holds_from =
        !process ? 0 : MAX(process->last_mapped, process->jit ? waiter->track.since : 0);
}

static void catch_cause(struct waits *waits, struct waiter *waiter, struct wait_cause cause,
                        const u64 *arguments, u64 time)
{
    waiter->wait.lock =
        lock_namer_look(&waits->namer, waiter->track.pid, waiter->track.tid, &cause, time);
    waiter->wait.cause = cause;
    waiter->wait.clues =
        clue_finder_look(&waits->clues, waiter->track.pid, waiter->track.tid, &cause, arguments);
}

static void catch_look(struct waits *waits, struct waiter *waiter, const struct record_look *look,
                       u64 time)
{
    catch_cause(waits, waiter, wait_cause_of_look(waits->setup.machine, look), look->arguments,
                time);
    if (look->stack->lock_holder && waiter->wait.cause.kind == CAUSE_FUTEX)
        waiter->wait.clues.ending = (struct ending){ENDING_HOLDER, look->stack->lock_holder};
}

static bool needs_look(const struct waiter *waiter)
{
    return waiter->track.state == STATE_BLOCKED && !waiter->track.is_polled &&
           (!waiter->wait.cause.call || walk_is_cut(waiter->wait.stack.walk_end));
}

/* Where all wakes by the target are heard, one that was not came from elsewhere. */
static struct ending take_ending(const struct waits *waits, struct waiter *waiter)
{
    struct ending ending = waiter->waker;
    waiter->waker = UNKNOWN_ENDING;
    if (!ending.kind && waits->hears_wakes && !waits->has_lost_switches)
        return (struct ending){ENDING_OUTSIDE, NO_THREAD};
    return ending.kind ? ending : UNKNOWN_ENDING;
}

static void add_exact_interval(struct waits *waits, struct waiter *waiter,
                               const struct interval *ended)
{
    struct wait *wait = &waiter->wait;
    struct interval own = *ended, *interval = &own;
    bool is_wait = interval->state >= STATE_RUNNABLE;
    if (interval->state == STATE_BLOCKED)
        interval->ending = take_ending(waits, waiter);
    if (wait->look_time > interval->end) /* by then it was in a later wait */
        wait_clear(wait);
    if (is_wait && (wait->is_caught || interval->time >= long_wait(waits))) {
        end_slice(waits, waiter);
        wait_extend(wait, interval);
        end_wait(waits, waiter, wait);
    } else if (interval->state == STATE_RUNNING &&
               slice_run_stands_out(&waiter->usual_run, interval->time) &&
               waits->long_runs++ < MOST_LONG_RUNS) {
        end_slice(waits, waiter);
        store_without_stack(waiter, interval);
    } else if (interval->state != STATE_UNKNOWN) {
        if (!slice_has_room(&waiter->slice, interval, waits->slice_length))
            end_slice(waits, waiter);
        slice_add(&waiter->slice, interval);
    } else if (interval->start && waits->has_lost_switches && waits->setup.add_unknown) {
        waits->setup.add_unknown(waits->setup.sink.context, waiter->track.pid, waiter->track.tid,
                                 interval->time);
    }
    /* The sample at a switch comes just before it, and is for the wait that follows. */
    if (interval->state != STATE_RUNNING || waiter->track.state < STATE_RUNNABLE)
        wait_clear(wait);
    if (!waiter->is_queued && needs_look(waiter)) {
        waiter->is_queued = true;
        vec_push(&waits->queue, waiter->track.tid);
    }
}

static void add_polled_interval(struct waits *waits, struct waiter *waiter,
                                const struct interval *interval)
{
    if (interval->state == STATE_BLOCKED && waiter->wait.is_caught) {
        wait_extend(&waiter->wait, interval);
    } else if (interval->state == STATE_RUNNABLE && waits->running_stack) {
        struct wait wait = {0};
        catch_stack(waits, waiter, &wait, waits->running_stack);
        wait_extend(&wait, interval);
        end_wait(waits, waiter, &wait);
        wait_deinit(&wait);
    } else {
        store_without_stack(waiter, interval);
    }
}

static void add_interval(void *context, struct thread_track *track, const struct interval *interval)
{
    (track->is_polled ? add_polled_interval : add_exact_interval)(context, (struct waiter *)track,
                                                                  interval);
}

/* Hands over its running, and the pools that are old by `now`. */
static void hand_over(struct waits *waits, struct waiter *waiter, u64 now)
{
    end_slice(waits, waiter);
    if (waiter->running.count)
        record_sink_add(&waits->setup.sink,
                        &(struct record){.type = RECORD_INTERVALS,
                                         .pid = waiter->track.pid,
                                         .tid = waiter->track.tid,
                                         .intervals = {.items = waiter->running.items,
                                                       .count = waiter->running.count}});
    vec_deinit(&waiter->running);
    array_each (pool, waiter->pools)
        if (pool->since &&
            now > pool->since + (pool->caught.count ? POOL_TIME : POOL_TIME_WITH_NO_STACK))
            wait_pool_write(pool, &waits->writer, &waiter->track);
}

static void hand_over_all(struct waits *waits, struct waiter *waiter)
{
    end_wait(waits, waiter, &waiter->wait);
    hand_over(waits, waiter, UINT64_MAX);
}

static void drop_waiter(void *context, struct thread_track *track)
{
    struct waits *waits = context;
    struct waiter *waiter = (struct waiter *)track;
    if (waits->is_started)
        hand_over_all(waits, waiter);
    wait_deinit(&waiter->wait);
    vec_deinit(&waiter->running);
    array_each (pool, waiter->pools)
        wait_pool_deinit(pool);
}

struct waits *waits_create(const struct waits_setup *setup)
{
    struct waits *waits =
        xclone(&(struct waits){.setup = *setup, .slice_length = SLICE_TIME}, sizeof(*waits));
    clue_finder_init(&waits->clues, setup->machine, setup->clock);
    wait_writer_init(&waits->writer, &setup->sink, setup->event);
    lock_namer_init(&waits->namer, setup->arch, setup->clock);
    thread_tracker_init(
        &waits->tracker,
        &(struct tracker_client){sizeof(struct waiter), add_interval, drop_waiter, waits});
    return waits;
}

void waits_destroy(struct waits *waits)
{
    if (!waits)
        return;
    waits->is_started = false;
    thread_tracker_deinit(&waits->tracker);
    wait_writer_deinit(&waits->writer);
    lock_namer_deinit(&waits->namer);
    clue_finder_deinit(&waits->clues);
    vec_deinit(&waits->queue);
    free(waits);
}

void waits_start(struct waits *waits)
{
    waits->is_started = true;
}

void waits_add_thread(struct waits *waits, i32 pid, i32 tid, enum run_state state, u64 time)
{
    struct thread_track *track = thread_tracker_get(&waits->tracker, pid, tid);
    if (track->state == STATE_UNKNOWN)
        thread_tracker_change(&waits->tracker, track, state, time, false);
}

static void sweep(struct waits *waits, u64 now)
{
    size_t position = 0;
    if (now < waits->next_sweep)
        return;
    waits->slice_length =
        slice_next_length(waits->slice_length, waits->stored, now - waits->last_sweep);
    waits->stored = waits->long_runs = 0;
    waits->last_sweep = now;
    waits->next_sweep = now + SWEEP_INTERVAL;
    for (struct waiter *waiter; (waiter = idmap_next(&waits->tracker.tracks, &position));)
        hand_over(waits, waiter, now);
}

/* Blocked time since the last look goes to the wait that the thread is in, or else to its last. */
static void add_look(struct waits *waits, const struct record *record)
{
    const struct record_look *look = &record->look;
    struct thread_track *track = thread_tracker_get(&waits->tracker, record->pid, record->tid);
    struct waiter *waiter = (struct waiter *)track;
    bool is_blocked = look->state == STATE_BLOCKED;
    if (is_blocked && look->stack) {
        end_wait(waits, waiter, &waiter->wait);
        catch_stack(waits, waiter, &waiter->wait, look->stack);
        catch_look(waits, waiter, look, record->time);
    }
    waits->running_stack = is_blocked ? NULL : look->stack;
    thread_tracker_look(&waits->tracker, track, look, record->time);
    if (!is_blocked && look->read_time)
        end_wait(waits, waiter, &waiter->wait);
}

/* Records were lost, so a thread that seems active may be in any state. */
static void doubt_active_threads(struct waits *waits, u64 time)
{
    size_t position = 0;
    for (struct thread_track *track; (track = idmap_next(&waits->tracker.tracks, &position));)
        if (track->state == STATE_RUNNING || track->state == STATE_RUNNABLE)
            thread_tracker_change(&waits->tracker, track, STATE_UNKNOWN, time, false);
}

static bool is_followed(const struct waits *waits, const struct record *record, bool is_known)
{
    if (record->type == PERF_RECORD_FORK) /* under -t, its switches will never be seen */
        return waits->setup.follows_children;
    /* A task runs on for a moment after its exit record, and a CPU's idle task does not wait. */
    if (is_known || !record_is_switch(record))
        return true;
    const struct thread *thread = idmap_get(&waits->setup.machine->threads, (u32)record->tid);
    return record->tid > 0 && !(thread && thread->process->pid == record->pid && thread->exit_time);
}

static void add_switch_stack(struct waits *waits, struct waiter *waiter,
                             const struct record *record)
{
    u64 arguments[SYSCALL_ARGUMENTS] = {0};
    struct wait_cause cause =
        wait_cause_of_sample(waits->setup.machine, waits->setup.arch, &record->sample, arguments);
    catch_stack(waits, waiter, &waiter->wait, &record->sample);
    catch_cause(waits, waiter, cause, arguments, record->time);
}

static void add_wake(struct waits *waits, const struct record *record)
{
    struct waiter *woken = idmap_get(&waits->tracker.tracks, (u32)record->wake.woken);
    waits->hears_wakes = true;
    if (woken && woken->track.state == STATE_BLOCKED && !woken->waker.kind &&
        idmap_get(&waits->tracker.tracks, (u32)record->tid))
        woken->waker = (struct ending){
            record->wake.is_soft_interrupt ? ENDING_INTERRUPT : ENDING_WOKEN, record->tid};
}

void waits_add(struct waits *waits, const struct record *record)
{
    if (record->type == RECORD_WAKE) {
        add_wake(waits, record);
        return;
    }
    if (!waits->is_started)
        return;
    sweep(waits, record->time);
    if (waits->setup.may_coarsen)
        coarseness_update(&waits->coarseness, record_is_switch(record), record->time);
    waits->writer.earliest =
        MAX(waits->writer.earliest, record->time - MIN(record->time, WAITS_LATENESS));
    if (record->type == PERF_RECORD_SAMPLE)
        return;
    struct waiter *waiter = idmap_get(&waits->tracker.tracks, (u32)record->tid);
    if (waiter && record_is_exec(record)) /* its stacks are about to lose their maps */
        hand_over_all(waits, waiter);
    if (record->type == RECORD_LOOK) {
        add_look(waits, record);
    } else if (record->type == RECORD_LOST_SWITCHES) {
        waits->has_lost_switches = true;
        doubt_active_threads(waits, record->time);
    } else if (record->type == RECORD_SWITCH_STACK) {
        if (waiter && waiter->track.state == STATE_RUNNING)
            add_switch_stack(waits, waiter, record);
    } else if (is_followed(waits, record, waiter)) {
        thread_tracker_apply(&waits->tracker, record);
    }
}

/* It adds only what a sample at the switch has left out. */
static void look_at(struct waits *waits, struct waiter *waiter)
{
    struct wait *wait = &waiter->wait;
    struct record_look look;
    struct sample stack;
    if (!waits->setup.look(waits->setup.look_context, waiter->track.pid, waiter->track.tid, &stack,
                           &look) ||
        (wait->cause.call && walk_is_cut(look.stack->walk_end)))
        return;
    if (!wait->is_caught || walk_is_cut(wait->stack.walk_end))
        catch_stack(waits, waiter, wait, look.stack);
    wait->look_time = clock_time(&waits->setup.clock);
    wait->look_tick = coarseness_tick(&waits->coarseness);
    if (wait->cause.kind != CAUSE_PAGE_FAULT)
        catch_look(waits, waiter, &look, waiter->track.since);
}

static void look_at_queue(struct waits *waits, size_t limit)
{
    size_t done = 0;
    for (; done < waits->queue.count && limit; done++) {
        struct waiter *waiter = idmap_get(&waits->tracker.tracks, (u32)waits->queue.items[done]);
        if (!waiter)
            continue;
        waiter->is_queued = false;
        if (needs_look(waiter)) {
            look_at(waits, waiter);
            limit--;
        }
    }
    vec_remove(&waits->queue, 0, done);
}

void waits_work(struct waits *waits)
{
    u64 now = clock_time(&waits->setup.clock), tick = coarseness_tick(&waits->coarseness);
    if (now >= waits->next_looks) {
        look_at_queue(waits, (size_t)MOST_LOOKS_A_BATCH << waits->coarseness.doublings);
        waits->next_looks = now + tick - SWITCH_TICK;
    }
    sweep(waits, now);
}

/* The wait keeps its stack and its cause for the rest. */
static void cut_wait(struct waits *waits, struct waiter *waiter, u64 time)
{
    struct wait *wait = &waiter->wait;
    struct interval part;
    if (thread_tracker_cut_wait(&waits->tracker, &waiter->track, time, &part))
        wait_extend(wait, &part);
    if (wait->length)
        wait_write(&waits->writer, &waiter->track, wait);
    wait->intervals.count = wait->length = 0;
}

void waits_hand_over(struct waits *waits)
{
    /* News of a later switch may be on its way. */
    u64 now = clock_time(&waits->setup.clock), time = now - MIN(now, long_wait(waits));
    size_t position = 0;
    look_at_queue(waits, SIZE_MAX);
    for (struct waiter *waiter; (waiter = idmap_next(&waits->tracker.tracks, &position));) {
        cut_wait(waits, waiter, time);
        hand_over(waits, waiter, UINT64_MAX);
    }
}

struct thread_totals waits_finish(struct waits *waits, u64 time)
{
    size_t position = 0;
    look_at_queue(waits, SIZE_MAX);
    for (struct waiter *waiter; (waiter = idmap_next(&waits->tracker.tracks, &position));) {
        waiter->wait.look_time = MIN(waiter->wait.look_time, time);
        thread_tracker_change(&waits->tracker, &waiter->track, STATE_UNKNOWN, time, true);
        hand_over_all(waits, waiter);
    }
    waits->tracker.totals.heard_wakes = waits->hears_wakes;
    return waits->tracker.totals;
}

struct thread_totals waits_pause(struct waits *waits, u64 time)
{
    struct thread_totals totals = waits_finish(waits, time);
    struct tracker_client client = waits->tracker.client;
    waits->is_started = false;
    thread_tracker_deinit(&waits->tracker);
    thread_tracker_init(&waits->tracker, &client);
    return totals;
}
