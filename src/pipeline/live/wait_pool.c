#include "pipeline/live/wait_pool.h"

#include "event/waiting.h"

/* Other tools place a sample by its time alone, so a share is cut into samples of this span. */
#define SAMPLE_SPAN (50 * MILLISECOND)

void wait_extend(struct wait *wait, const struct interval *interval)
{
    struct interval *last = wait->intervals.count ? vec_last(&wait->intervals) : NULL;
    wait->length += interval->time;
    if (last && interval->end - last->start == last->time + interval->time) { /* it went on */
        last->end = interval->end;
        last->time += interval->time;
        last->ending = interval->ending;
    } else {
        vec_push(&wait->intervals, *interval);
    }
}

void wait_clear(struct wait *wait)
{
    wait->intervals.count = wait->length = wait->look_time = wait->stack_holds_from = 0;
    wait->is_caught = false;
    wait->cause = (struct wait_cause){0};
    wait->lock = (struct lock_sighting){0};
    wait->clues = (struct wait_clues){0};
    kept_stack_clear(&wait->stack);
}

void wait_deinit(struct wait *wait)
{
    vec_deinit(&wait->intervals);
    kept_stack_deinit(&wait->stack);
}

void wait_writer_init(struct wait_writer *writer, const struct record_sink *sink, u32 event)
{
    *writer = (struct wait_writer){.sink = *sink, .event = event};
}

void wait_writer_deinit(struct wait_writer *writer)
{
    vec_deinit(&writer->chain);
    vec_deinit(&writer->intervals);
}

static void settle(const struct wait *wait, interval_vec *intervals, struct wait_cause *cause)
{
    u64 end = vec_last(&wait->intervals)->end;
    struct wait_clues clues = wait->clues;
    wait_clues_settle(&clues, end);
    cause->lock = lock_sighting_settle(&wait->lock, end);
    cause->medium = clues.medium;
    vec_each (interval, intervals)
        interval->ending = wait_clues_ending(&clues, interval);
}

/* It is stamped when its last interval ends, or as soon after that as it can be. */
static void write_sample(struct wait_writer *writer, const struct thread_track *thread,
                         const struct wait *wait, interval_vec *intervals, bool is_estimate)
{
    enum run_state state = intervals->items[0].state;
    struct interval_list list = {state == STATE_BLOCKED ? wait->cause : (struct wait_cause){0},
                                 intervals->items, intervals->count};
    if (state == STATE_BLOCKED && wait->is_caught)
        settle(wait, intervals, &list.cause);
    struct record record = {.event = writer->event,
                            .time = MAX(writer->earliest, wait->stack_holds_from),
                            .pid = thread->pid,
                            .tid = thread->tid,
                            .cpu = intervals->items[0].cpu,
                            .sample = {.address = wait_cause_address(&list.cause),
                                       .weight = wait->length,
                                       .intervals = &list}};
    vec_each (interval, intervals) {
        record.time = MAX(record.time, interval->end);
        record.sample.period += interval->time;
    }
    struct wait_label label = {state, list.cause.kind, list.cause.call, is_estimate,
                               list.cause.futex};
    kept_stack_lend_under(&wait->stack, wait_label_address(label), &writer->chain, &record);
    record_sink_add(&writer->sink, &record);
}

void wait_write(struct wait_writer *writer, const struct thread_track *thread, struct wait *wait)
{
    write_sample(writer, thread, wait, &wait->intervals, false);
}

void wait_pool_add_caught(struct wait_pool *pool, struct wait *wait)
{
    pool->since = pool->since ? pool->since : vec_last(&wait->intervals)->end;
    vec_push(&pool->caught, *wait);
    *wait = (struct wait){0};
}

void wait_pool_add_missed(struct wait_pool *pool, const struct interval *interval)
{
    pool->since = pool->since ? pool->since : interval->end;
    vec_push(&pool->missed, *interval);
}

static void end_sample(struct wait_writer *writer, const struct thread_track *thread,
                       const struct wait *wait)
{
    if (writer->intervals.count)
        write_sample(writer, thread, wait, &writer->intervals, wait->look_time);
    writer->intervals.count = 0;
}

static void add_to_sample(struct wait_writer *writer, const struct thread_track *thread,
                          const struct wait *wait, const struct interval *interval)
{
    if (writer->intervals.count && interval->end > writer->intervals.items[0].start + SAMPLE_SPAN)
        end_sample(writer, thread, wait);
    vec_push(&writer->intervals, *interval);
}

/* Writes a wait with `share` of the missed ones from `next` on. Returns the first that has more. */
static struct interval *write_share(struct wait_writer *writer, const struct thread_track *thread,
                                    const struct wait *wait, struct interval *next, u64 share)
{
    for (size_t own = 0; own < wait->intervals.count || share;) {
        if (own < wait->intervals.count &&
            (!share || wait->intervals.items[own].start <= next->start)) {
            add_to_sample(writer, thread, wait, &wait->intervals.items[own++]);
            continue;
        }
        struct interval part = *next;
        part.time = MIN(next->time, share);
        part.is_inferred = wait->is_caught;
        add_to_sample(writer, thread, wait, &part);
        share -= part.time;
        next->time -= part.time;
        next->turns = 0;
        next += !next->time;
    }
    end_sample(writer, thread, wait);
    return next;
}

/* A look comes once a tick, so it finds a shorter wait only by a chance that grows with its length.
 */
static double stands_for(const struct wait *wait)
{
    return (double)(wait->look_time ? MAX(wait->length, wait->look_tick) : wait->length);
}

void wait_pool_write(struct wait_pool *pool, struct wait_writer *writer,
                     const struct thread_track *thread)
{
    struct interval *next = pool->missed.items;
    double all = 0;
    u64 missed = 0;
    vec_each (interval, &pool->missed)
        missed += interval->time;
    vec_each (wait, &pool->caught)
        all += stands_for(wait);
    u64 left = missed;
    vec_each (wait, &pool->caught) {
        u64 share = wait == vec_last(&pool->caught)
                        ? left
                        : MIN((u64)((double)missed * stands_for(wait) / all), left);
        next = write_share(writer, thread, wait, next, share);
        left -= share;
    }
    write_share(writer, thread, &(struct wait){.cause.kind = CAUSE_TOO_SHORT}, next, left);
    wait_pool_deinit(pool);
}

void wait_pool_deinit(struct wait_pool *pool)
{
    vec_each (wait, &pool->caught)
        wait_deinit(wait);
    vec_deinit(&pool->caught);
    vec_deinit(&pool->missed);
    pool->since = 0;
}
