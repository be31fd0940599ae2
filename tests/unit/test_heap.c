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

static void add(struct live_heap *heap, struct idmap *blocks, u64 address, u64 stands_for,
                i64 skipped)
{
    u64 bytes = 1000 * stands_for;
    struct estimate estimate = {bytes, (double)(bytes * (bytes - 1000)),
                                stands_for > 1 ? bytes : 0};
    live_heap_add(heap, blocks,
                  &(struct live_sample){address, 0, estimate, (double)stands_for, skipped},
                  address);
}

static u64 peak_of(struct live_heap *heap)
{
    u64 peak = live_heap_at_peak(heap, live_heap_site(heap, 0));
    assert_int_equal(live_heap_history(heap).most[0], peak);
    return peak;
}

TEST(one_sample_of_a_burst_is_no_peak_but_many_are)
{
    struct live_heap heap = {0};
    struct idmap blocks = {0};
    add(&heap, &blocks, 1, 1, -1);
    add(&heap, &blocks, 2, 500, -1);
    live_heap_remove(&heap, &blocks, 2, 2);
    assert_int_equal(peak_of(&heap), 1000);
    for (u64 address = 2; address < 102; address++)
        add(&heap, &blocks, address, 500, -1);
    live_heap_end_process(&heap, &blocks, 102);
    assert_int_equal(peak_of(&heap), 50001000);
    struct doubt doubt = {live_heap_site(&heap, 0)->at_peak.variance, 0};
    assert_in_range(doubt_margin(doubt), 9900000, 10000000);
    vec_deinit(&heap.sites);
}

TEST(the_count_of_skipped_blocks_corrects_the_peak_unless_it_is_absurd)
{
    static const u64 cases[][2] = {{54900, 55000000}, {900000, 50000000}};
    array_each (each, cases) {
        struct live_heap heap = {0};
        struct idmap blocks = {0};
        for (u64 address = 1; address <= 100; address++)
            add(&heap, &blocks, address, 500, address < 100 ? -1 : (i64)(*each)[0]);
        live_heap_end_process(&heap, &blocks, 100);
        assert_in_range(peak_of(&heap), (*each)[1] - 1, (*each)[1] + 1);
        vec_deinit(&heap.sites);
    }
}

RUN_TESTS(CASE(ranges_count_each_address_once), CASE(one_sample_of_a_burst_is_no_peak_but_many_are),
          CASE(the_count_of_skipped_blocks_corrects_the_peak_unless_it_is_absurd))
