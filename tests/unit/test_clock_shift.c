#include "pipeline/record/clock_shift.h"
#include "unit.h"

TEST(a_time_that_has_passed_keeps_its_result)
{
    struct clock_shift shift = {0};
    assert_int_equal(clock_shift_time(&shift, SECOND), SECOND);
    clock_shift_add_reading(&shift, 10 * SECOND, 7 * SECOND);
    clock_shift_add_reading(&shift, 20 * SECOND, 17 * SECOND + MILLISECOND);
    assert_int_equal(clock_shift_time(&shift, 0), 0);
    assert_int_equal(clock_shift_time(&shift, SECOND), 1);
    assert_int_equal(clock_shift_time(&shift, 19 * SECOND), 16 * SECOND);
    assert_int_equal(clock_shift_time(&shift, 21 * SECOND), 18 * SECOND + MILLISECOND);
    clock_shift_deinit(&shift);
}

TEST(a_step_back_keeps_the_order_and_a_waits_sum)
{
    struct clock_shift shift = {0};
    struct interval wait = {.start = 19 * SECOND, .end = 22 * SECOND, .time = 3 * SECOND};
    struct record record = {
        .type = PERF_RECORD_SAMPLE,
        .time = wait.end,
        .sample = {.period = wait.time,
                   .intervals = &(struct interval_list){.items = &wait, .count = 1}}};
    clock_shift_add_reading(&shift, 10 * SECOND, 110 * SECOND);
    clock_shift_add_reading(&shift, 20 * SECOND, 119 * SECOND);
    assert_int_equal(clock_shift_time(&shift, 20 * SECOND + MILLISECOND), 120 * SECOND);
    clock_shift_record(&shift, &record);
    assert_int_equal(record.time, 121 * SECOND);
    assert_int_equal(record.sample.intervals->items[0].time, 2 * SECOND);
    assert_int_equal(record.sample.period, 2 * SECOND);
    clock_shift_deinit(&shift);
}

RUN_TESTS(CASE(a_time_that_has_passed_keeps_its_result),
          CASE(a_step_back_keeps_the_order_and_a_waits_sum))
