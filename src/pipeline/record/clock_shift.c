#include "pipeline/record/clock_shift.h"

#define READING_TRIES 3
/* Less is the error of a reading. */
#define LEAST_STEP (2 * MICROSECOND)

void clock_shift_deinit(struct clock_shift *shift)
{
    vec_deinit(&shift->steps);
    vec_deinit(&shift->intervals);
}

void clock_shift_add_reading(struct clock_shift *shift, u64 now, u64 on_other_clock)
{
    u64 offset = on_other_clock - now;
    if (!shift->steps.count)
        vec_push(&shift->steps, (struct clock_step){0, offset, 1});
    else if (llabs((i64)(offset - vec_last(&shift->steps)->offset)) >= (i64)LEAST_STEP)
        vec_push(&shift->steps, (struct clock_step){now, offset, clock_shift_time(shift, now)});
}

/* The quickest of a few tries, as one may be interrupted. */
void clock_shift_measure(struct clock_shift *shift, clockid_t clock)
{
    u64 shortest = UINT64_MAX, now = 0, other = 0;
    for (int try = 0; try < READING_TRIES; try++) {
        u64 before = clock_now(), reading = clock_read(clock), spent = clock_now() - before;
        if (spent < shortest) {
            shortest = spent;
            now = before + spent / 2;
            other = reading;
        }
    }
    clock_shift_add_reading(shift, now, other);
}

u64 clock_shift_time(const struct clock_shift *shift, u64 time)
{
    if (!time || !shift || !shift->steps.count)
        return time;
    const struct clock_step *step =
        &shift->steps.items[vec_count_up_to(&shift->steps, from, time) - 1];
    return (u64)MAX((i64)(time + step->offset), (i64)step->least);
}

static struct interval_list shift_intervals(struct clock_shift *shift, struct interval_list list)
{
    shift->intervals.count = 0;
    vec_each (interval, &list) {
        struct interval own = *interval;
        own.start = clock_shift_time(shift, own.start);
        own.end = clock_shift_time(shift, own.end);
        own.time = MIN(own.time, own.end - own.start);
        vec_push(&shift->intervals, own);
    }
    list.items = shift->intervals.items;
    return list;
}

void clock_shift_record(struct clock_shift *shift, struct record *record)
{
    record->time = clock_shift_time(shift, record->time);
    if (record->type == RECORD_INTERVALS) {
        record->intervals = shift_intervals(shift, record->intervals);
    } else if (record->type == PERF_RECORD_SAMPLE && record->sample.intervals) {
        shift->list = shift_intervals(shift, *record->sample.intervals);
        record->sample.intervals = &shift->list;
        record->sample.period = interval_list_time(&shift->list);
    }
}
