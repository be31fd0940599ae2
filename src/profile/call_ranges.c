#include "profile/call_ranges.h"

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return a->tid != b->tid       ? COMPARE(a->tid, b->tid)
           : a->start != b->start ? COMPARE(a->start, b->start)
                                  : COMPARE(b->end, a->end);
}

void calls_sort(call_list *calls)
{
    vec_sort(calls, compare_calls);
}

void call_ranges_init(struct call_ranges *ranges, const struct call_log *log, call_list *calls)
{
    *ranges = (struct call_ranges){.is_on = true};
    calls_sort(calls);
    vec_each (call, calls) {
        struct thread_ranges *thread = table_get(&ranges->threads, call->tid);
        u64 start =
            thread->ranges.count ? MAX(call->start, vec_last(&thread->ranges)->end) : call->start;
        if (start < call->end)
            vec_push(&thread->ranges,
                     (struct call_range){start, call->end, log->callers.items[call->caller].address,
                                         log->functions.items[call->function].is_of_tasks});
    }
}

void call_ranges_deinit(struct call_ranges *ranges)
{
    vec_each (thread, &ranges->threads)
        vec_deinit(&thread->ranges);
    table_deinit(&ranges->threads);
}

/* ferv stores a return address minus one. */
static bool passes_through(const struct sample *sample, const struct call_range *range)
{
    for (size_t i = 0; i < sample->callchain.count; i++)
        if (range->return_address - words_at(sample->callchain, i) <= 1)
            return true;
    return false;
}

/*
 * Where neighbours were merged or a stack was borrowed, the time alone does not say that a wait
 * lay inside a call. Its stack must say so too, and then it has as much of the calls as it can.
 */
static void clip_interval(const struct thread_ranges *thread, const struct sample *sample,
                          const struct interval *whole, interval_vec *parts)
{
    bool is_exact = whole->state != STATE_BLOCKED ||
                    (!whole->is_inferred && whole->time == whole->end - whole->start);
    u64 left = whole->time;
    for (size_t i = vec_count_up_to(&thread->ranges, end, whole->start);
         i < thread->ranges.count && thread->ranges.items[i].start < whole->end; i++) {
        const struct call_range *range = &thread->ranges.items[i];
        struct interval part = interval_clip(*whole, range->start, range->end);
        if ((!is_exact || range->is_of_task) && !passes_through(sample, range))
            continue;
        part.time = is_exact ? part.time : MIN(left, part.end - part.start);
        left -= MIN(left, part.time);
        if (part.time)
            vec_push(parts, part);
    }
}

bool call_ranges_clip_sample(const struct call_ranges *ranges, struct record *record,
                             struct clipped_intervals *clipped)
{
    const struct interval_list *whole = record->sample.intervals;
    const struct thread_ranges *thread = table_find(&ranges->threads, record->tid);
    if (!thread)
        return !ranges->is_on;
    if (!whole) {
        size_t count = vec_count_up_to(&thread->ranges, start, record->time);
        const struct call_range *range = count ? &thread->ranges.items[count - 1] : NULL;
        return range && record->time <= range->end &&
               (!range->is_of_task || passes_through(&record->sample, range));
    }
    u64 last = 0;
    clipped->parts.count = record->sample.period = 0;
    vec_each (interval, whole)
        clip_interval(thread, &record->sample, interval, &clipped->parts);
    vec_each (part, &clipped->parts) {
        record->sample.period += part->time;
        last = MAX(last, part->end);
    }
    record->time = MIN(record->time, last);
    clipped->list =
        (struct interval_list){whole->cause, clipped->parts.items, clipped->parts.count};
    record->sample.intervals = &clipped->list;
    return clipped->parts.count != 0;
}
