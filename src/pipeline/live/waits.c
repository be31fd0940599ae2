#include "pipeline/live/waits.h"

#include "base/clock.h"
#include "capture/process/proc.h"
#include "event/waiting.h"
#include "pipeline/live/live_stream.h"
#include "pipeline/live/wait_labels.h"

#define LONG_WAIT (3 * SWITCH_TICK)
#define POOL_TIME (500 * MILLISECOND)
/* A pool that has caught nothing is kept this many times as long. */
#define POOL_PATIENCE 4
#define MOST_LOOKS_A_BATCH 32

enum state {
    UNKNOWN,
    RUNNING,
    RUNNABLE,
    BLOCKED,
};

/* What is known of one wait besides its length. */
struct catch
{
    bool is_caught;
    u64 look_time; /* when it was read from /proc, or 0 */
    struct wait_cause cause;
    u64_vec chain;
    enum walk_end walk_end;
    u64 length;
};

struct pool {
    u64 total, since;
    VEC(struct catch) caught;
};

struct waiter {
    i32 pid, tid, cpu;
    enum state state;
    u64 since;
    struct catch catch;
    bool is_queued;
    struct pool pools[2]; /* runnable, blocked */
};

struct waits {
    struct live_stream *stream;
    struct wait_labels labels;
    struct idmap waiters;
    i32_vec queue; /* threads to look at, the longest blocked first */
    u64_vec chain;
    u64 next_sweep;
    size_t active; /* threads that are running or runnable */
    u64 idle_since;
    struct wait_totals totals;
};

struct waits *waits_create(struct live_stream *stream)
{
    struct waits *waits = xzalloc(1, sizeof(*waits));
    waits->stream = stream;
    waits->labels =
        (struct wait_labels){.machine = &stream->machine, .sink = {live_stream_add, stream}};
    return waits;
}

static void catch_clear(struct catch *catch)
{
    vec_deinit(&catch->chain);
    *catch = (struct catch){0};
}

static void pool_clear(struct pool *pool)
{
    vec_each (catch, &pool->caught)
        catch_clear(catch);
    vec_deinit(&pool->caught);
    pool->total = 0;
}

static void waiter_destroy(struct waiter *waiter)
{
    catch_clear(&waiter->catch);
    array_each (pool, waiter->pools)
        pool_clear(pool);
    free(waiter);
}

void waits_destroy(struct waits *waits)
{
    size_t position = 0;
    if (!waits)
        return;
    for (struct waiter *waiter; (waiter = idmap_next(&waits->waiters, &position));)
        waiter_destroy(waiter);
    idmap_deinit(&waits->waiters);
    strpool_deinit(&waits->labels.names);
    vec_deinit(&waits->queue);
    vec_deinit(&waits->chain);
    free(waits);
}

static void emit(struct waits *waits, const struct waiter *waiter, u64 label,
                 const struct catch *catch, u64 period)
{
    waits->chain.count = 0;
    vec_push(&waits->chain, PERF_CONTEXT_KERNEL);
    vec_push(&waits->chain, label);
    vec_each (address, &catch->chain)
        if (*address != PERF_CONTEXT_KERNEL)
            vec_push(&waits->chain, *address);
    struct record record = {.type = PERF_RECORD_SAMPLE,
                            .misc = PERF_RECORD_MISC_KERNEL,
                            .event = waits->stream->sampled,
                            .time = waits->stream->last_time,
                            .pid = waiter->pid,
                            .tid = waiter->tid,
                            .cpu = waiter->cpu,
                            .sample = {.ip = label,
                                       .address = wait_cause_address(&catch->cause),
                                       .period = period,
                                       .callchain = words_of(&waits->chain),
                                       .weight = catch->length,
                                       .walk_end = catch->walk_end}};
    if (period)
        live_stream_deliver(waits->stream, &record);
}

static u64 label_of(struct waits *waits, enum state state, const struct catch *catch, bool is_short)
{
    u64 time = waits->stream->last_time;
    if (state == RUNNABLE || (is_short && !catch->is_caught))
        return wait_label_named(&waits->labels,
                                state == RUNNABLE ? LABEL_RUNNABLE : LABEL_TOO_SHORT, time);
    return wait_label_of(&waits->labels, &catch->cause, is_short && catch->look_time, time);
}

/* A look comes once a tick, so it finds a shorter wait only by a chance that grows with its length.
 */
static double stands_for(const struct catch *catch)
{
    return (double)(catch->look_time ? MAX(catch->length, SWITCH_TICK) : catch->length);
}

static void empty_pool(struct waits *waits, struct waiter *waiter, enum state state)
{
    struct pool *pool = &waiter->pools[state - RUNNABLE];
    double all = 0;
    u64 left = pool->total, unseen = pool->total;
    vec_each (catch, &pool->caught) {
        all += stands_for(catch);
        unseen -= catch->length;
    }
    vec_each (catch, &pool->caught) {
        u64 share = catch == vec_last(&pool->caught)
                        ? left
                        : catch->length + (u64)((double)unseen * stands_for(catch) / all);
        emit(waits, waiter, label_of(waits, state, catch, true), catch, MIN(share, left));
        left -= MIN(share, left);
    }
    if (left)
        emit(waits, waiter, label_of(waits, state, &(struct catch){0}, true), &(struct catch){0},
             left);
    pool_clear(pool);
}

static void empty_pools(struct waits *waits, struct waiter *waiter)
{
    empty_pool(waits, waiter, RUNNABLE);
    empty_pool(waits, waiter, BLOCKED);
}

static void end_wait(struct waits *waits, struct waiter *waiter, u64 time)
{
    struct catch *catch = &waiter->catch;
    struct pool *pool = &waiter->pools[waiter->state - RUNNABLE];
    if (catch->look_time > time) /* by then it was in a later wait */
        catch_clear(catch);
    catch->length = time - waiter->since;
    if (catch->length >= LONG_WAIT) {
        emit(waits, waiter, label_of(waits, waiter->state, catch, false), catch, catch->length);
        return;
    }
    pool->since = pool->total ? pool->since : time;
    pool->total += catch->length;
    if (catch->is_caught && catch->length) {
        vec_push(&pool->caught, *catch);
        *catch = (struct catch){0};
    }
}

static bool is_active(enum state state)
{
    return state == RUNNING || state == RUNNABLE;
}

/* `counts` is false where the records show that the old state was not what it seemed. */
static void change_state(struct waits *waits, struct waiter *waiter, enum state state, u64 time,
                         bool counts)
{
    time = MAX(time, waiter->since);
    if (counts && is_active(waiter->state))
        *(waiter->state == RUNNING ? &waits->totals.running : &waits->totals.runnable) +=
            time - waiter->since;
    if (counts && waiter->state >= RUNNABLE)
        end_wait(waits, waiter, time);
    if (waiter->state != RUNNING || state < RUNNABLE) /* the sample comes just before the switch */
        catch_clear(&waiter->catch);
    if (!waits->active && waits->idle_since)
        waits->totals.all_blocked += time - MIN(time, waits->idle_since);
    waits->active += (size_t)is_active(state) - is_active(waiter->state);
    waits->idle_since = MAX(waits->idle_since, time);
    waiter->state = state;
    waiter->since = time;
    const struct catch *catch = &waiter->catch;
    if (state == BLOCKED && !waiter->is_queued &&
        (!catch->cause.call || walk_is_cut(catch->walk_end))) {
        waiter->is_queued = true;
        vec_push(&waits->queue, waiter->tid);
    }
}

static struct waiter *waiter_of(struct waits *waits, i32 pid, i32 tid)
{
    struct waiter *waiter = idmap_get(&waits->waiters, (u32)tid);
    if (!waiter) {
        waiter = xclone(&(struct waiter){.pid = pid, .tid = tid}, sizeof(*waiter));
        idmap_set(&waits->waiters, (u32)tid, waiter);
    }
    return waiter;
}

void waits_add_thread(struct waits *waits, i32 pid, i32 tid, u64 time)
{
    struct proc_times times;
    struct waiter *waiter = waiter_of(waits, pid, tid);
    if (!waiter->state && proc_read_times(tid, true, &times) && !times.has_ended)
        change_state(waits, waiter, times.is_runnable ? RUNNING : BLOCKED, time, false);
}

static void end_thread(struct waits *waits, struct waiter *waiter, u64 time)
{
    change_state(waits, waiter, UNKNOWN, time, waiter->state == RUNNING);
    empty_pools(waits, waiter);
    idmap_remove(&waits->waiters, (u32)waiter->tid);
    waiter_destroy(waiter);
}

static void observe_switch(struct waits *waits, const struct record *record)
{
    /* A task runs on for a moment after its exit record, and a CPU's idle task does not wait. */
    if (record->tid <= 0 ||
        (!idmap_get(&waits->waiters, (u32)record->tid) &&
         machine_thread(&waits->stream->machine, record->pid, record->tid)->exit_time))
        return;
    struct waiter *waiter = waiter_of(waits, record->pid, record->tid);
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    enum state state = !is_out                                              ? RUNNING
                       : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RUNNABLE
                                                                            : BLOCKED;
    change_state(waits, waiter, state, record->time, is_out == (waiter->state == RUNNING));
    waiter->cpu = record->cpu;
}

/* Under -t, the side band also tells of threads whose switches will never be seen. */
static bool follows_children(const struct target *target)
{
    return !target->tids.count;
}

void waits_observe(struct waits *waits, const struct record *record)
{
    struct waiter *known = idmap_get(&waits->waiters, (u32)record->tid);
    if (record_is_switch(record)) {
        observe_switch(waits, record);
    } else if (record->type == PERF_RECORD_FORK && !known && waits->stream->is_sampling &&
               follows_children(waits->stream->target)) {
        change_state(waits, waiter_of(waits, record->pid, record->tid), RUNNABLE, record->time,
                     false);
    } else if (record->type == PERF_RECORD_EXIT && known) {
        end_thread(waits, known, record->time);
    } else if (record_is_exec(record) &&
               waits->stream->is_sampling) { /* its stacks are about to lose their maps */
        known = waiter_of(waits, record->pid, record->tid);
        empty_pools(waits, known);
        change_state(waits, known, RUNNING, record->time, known->state == RUNNING);
    }
}

static void keep_chain(struct catch *catch, const struct sample *sample)
{
    catch->chain.count = 0;
    for (size_t i = 0; i < sample->callchain.count; i++)
        vec_push(&catch->chain, words_at(sample->callchain, i));
    catch->walk_end = sample->walk_end;
    catch->is_caught = true;
}

void waits_add_stack(struct waits *waits, const struct record *sample, u64 registers)
{
    struct waiter *waiter = idmap_get(&waits->waiters, (u32)sample->tid);
    if (!waiter || waiter->state != RUNNING)
        return;
    keep_chain(&waiter->catch, &sample->sample);
    waiter->catch.cause =
        wait_cause_of_sample(&waits->stream->machine, waits->stream->arch, sample, registers);
}

void waits_forget(struct waits *waits, u64 time)
{
    size_t position = 0;
    for (struct waiter *waiter; (waiter = idmap_next(&waits->waiters, &position));)
        if (is_active(waiter->state))
            change_state(waits, waiter, UNKNOWN, time, false);
}

static void look_at(struct waits *waits, struct waiter *waiter)
{
    struct thread_state state;
    struct record sample = {.pid = waiter->pid, .tid = waiter->tid};
    if (thread_state_peek(waits->stream->arch, waiter->tid, &state) != THREAD_BLOCKED)
        return;
    live_stream_unwind_state(waits->stream, &state, &sample);
    if (waiter->catch.is_caught && waiter->catch.cause.call && walk_is_cut(sample.sample.walk_end))
        return;
    if (!waiter->catch.is_caught || walk_is_cut(waiter->catch.walk_end))
        keep_chain(&waiter->catch, &sample.sample);
    bool is_page_fault = waiter->catch.cause.is_page_fault;
    waiter->catch.cause = wait_cause_of_state(waits->stream->arch, &state);
    waiter->catch.cause.is_page_fault = is_page_fault;
    waiter->catch.look_time = clock_now();
}

static void look_at_queue(struct waits *waits, size_t limit)
{
    size_t done = 0;
    for (; done < waits->queue.count && limit; done++) {
        struct waiter *waiter = idmap_get(&waits->waiters, (u32)waits->queue.items[done]);
        if (!waiter)
            continue;
        waiter->is_queued = false;
        if (waiter->state == BLOCKED &&
            (!waiter->catch.cause.call || walk_is_cut(waiter->catch.walk_end))) {
            look_at(waits, waiter);
            limit--;
        }
    }
    if (done)
        memmove(waits->queue.items, waits->queue.items + done,
                (waits->queue.count -= done) * sizeof(i32));
}

void waits_work(struct waits *waits)
{
    u64 now = clock_now();
    size_t position = 0;
    look_at_queue(waits, MOST_LOOKS_A_BATCH);
    if (now < waits->next_sweep)
        return;
    waits->next_sweep = now + POOL_TIME / 2;
    for (struct waiter *waiter; (waiter = idmap_next(&waits->waiters, &position));)
        array_each (pool, waiter->pools)
            if (pool->total &&
                now - pool->since > POOL_TIME * (pool->caught.count ? 1 : POOL_PATIENCE))
                empty_pool(waits, waiter, RUNNABLE + (pool != waiter->pools));
}

struct wait_totals waits_finish(struct waits *waits, u64 time)
{
    size_t position = 0;
    look_at_queue(waits, SIZE_MAX);
    for (struct waiter *waiter; (waiter = idmap_next(&waits->waiters, &position));) {
        waiter->catch.look_time = MIN(waiter->catch.look_time, time);
        change_state(waits, waiter, UNKNOWN, time, true);
        empty_pools(waits, waiter);
    }
    return waits->totals;
}
