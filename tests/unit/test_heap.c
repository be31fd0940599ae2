#include "capture/heap/heap_outcome.h"
#include "capture/heap/ranges.h"
#include "unit.h"

TEST(ranges_count_each_address_once)
{
    u64 seed = 3;
    for (int round = 0; round < 100; round++) {
        bool expected[80] = {0};
        ranges set = {0};
        for (int step = 0; step < 20; step++) {
            u64 start = random_below(&seed, 64), end = start + random_below(&seed, 9), fresh = 0;
            for (u64 address = start; address < end; expected[address++] = true)
                fresh += !expected[address];
            assert_int_equal(ranges_add(&set, (struct range){start, end}), fresh);
            for (u64 address = 0; address < ARRAY_SIZE(expected); address++)
                assert_int_equal(ranges_hold(&set, address), expected[address]);
        }
        vec_deinit(&set);
    }
}

static struct estimate sample_of(u64 size, u64 stands_for)
{
    return (struct estimate){size * stands_for,
                             (double)(size * size * stands_for * (stands_for - 1))};
}

TEST(one_sample_of_a_burst_is_no_peak_but_many_are)
{
    struct live_heap heap = {0};
    struct idmap blocks = {0};
    live_heap_add(&heap, &blocks, 1, 0, sample_of(5000, 1), 1);
    live_heap_add(&heap, &blocks, 2, 1, sample_of(1000, 500), 2);
    live_heap_remove(&heap, &blocks, 2, 3);
    assert_int_equal(heap.peak, 5000);
    assert_int_equal(live_heap_history(&heap).most[0], 5000);
    for (u64 address = 2; address < 102; address++)
        live_heap_add(&heap, &blocks, address, 1, sample_of(1000, 500), 4);
    live_heap_end_process(&heap, &blocks, 5);
    assert_int_equal(heap.peak, 50005000);
    struct doubt doubt = {live_heap_site(&heap, 1)->at_peak.variance, 0};
    assert_in_range(doubt_margin(doubt), 9900000, 10000000);
    vec_deinit(&heap.sites);
}

RUN_TESTS(CASE(ranges_count_each_address_once), CASE(one_sample_of_a_burst_is_no_peak_but_many_are))
