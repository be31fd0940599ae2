/* Levels of parallelism, from made-up histories. */
#include "profile/parallelism.h"
#include "unit.h"

#define MOMENTS 10000
#define SPAN (MOMENTS * MILLISECOND)

static void add_running(struct history *history, i32 tid, u64 start, u64 end, u64 time)
{
    struct interval interval = {.start = start, .end = end, .time = time};
    history_add_record(history, &(struct record){.type = RECORD_INTERVALS,
                                                 .pid = 1,
                                                 .tid = tid,
                                                 .intervals = {.items = &interval, .count = 1}});
}

/* Each thread runs so many percent of one stretch. Returns their latency, as a percent of it. */
static u64 latency_of(const u64 *percents, i32 count)
{
    struct history history = {0};
    struct parallelism parallelism;
    double sum = 0;
    for (i32 i = 0; i < count; i++)
        add_running(&history, i + 1, 0, SPAN, SPAN / 100 * percents[i]);
    history_finish(&history, 0, false);
    parallelism_init(&parallelism, &history, 0);
    for (i32 i = 0; i < count; i++)
        for (u64 time = MILLISECOND; time <= SPAN; time += MILLISECOND)
            sum += (double)percents[i] / parallelism_at(&parallelism, i + 1, time);
    parallelism_deinit(&parallelism);
    return (u64)(sum / MOMENTS + 0.5);
}

TEST(merged_threads_add_up_to_the_time_that_passed)
{
    assert_int_equal(latency_of((u64[]){30}, 1), 30);
    assert_int_equal(latency_of((u64[]){50, 50}, 2), 100);
    assert_in_range(latency_of((u64[]){75, 75}, 2), 99, 101);
    assert_in_range(latency_of((u64[]){100, 30}, 2), 99, 101);
    assert_in_range(latency_of((u64[]){100, 90, 80, 60}, 4), 99, 101);
}

TEST(unsampled_time_has_the_levels_at_which_its_thread_ran)
{
    struct history history = {0};
    struct parallelism parallelism;
    struct level_share shares[PARALLELISM_PROBES];
    add_running(&history, 1, 0, 4 * SECOND, 4 * SECOND);
    add_running(&history, 2, 3 * SECOND, 4 * SECOND, SECOND);
    history_finish(&history, 0, false);
    parallelism_init(&parallelism, &history, 0);
    assert_int_equal(parallelism_divide(&parallelism, 1, 0, 8 * SECOND, shares), 2);
    assert_true(shares[0].level == 1 && shares[0].share == 0.75 && shares[1].level == 2);
    assert_int_equal(parallelism_divide(&parallelism, 2, 0, 8 * SECOND, shares), 1);
    assert_true(shares[0].level == 2 && shares[0].share == 1);
    assert_int_equal(parallelism_divide(&parallelism, NO_THREAD, 0, 8 * SECOND, shares), 2);
    assert_float_equal(shares[1].share, 0.4F, 0.001F);
    assert_int_equal(parallelism_divide(&parallelism, 1, 5 * SECOND, 8 * SECOND, shares), 1);
    assert_true(shares[0].level == 1 && shares[0].share == 1);
    parallelism_deinit(&parallelism);
}

RUN_TESTS(CASE(merged_threads_add_up_to_the_time_that_passed),
          CASE(unsampled_time_has_the_levels_at_which_its_thread_ran))
