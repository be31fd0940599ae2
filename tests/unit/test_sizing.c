/* Rings, stack copies, rates and ways of attaching, for machines of 1 to 512 CPUs. */
#include "base/clock.h"
#include "capture/perf/sizing.h"
#include "unit.h"

#define MOST_CPUS 512

static struct sizing_facts as_root(u32 cpus)
{
    return (struct sizing_facts){.cpus = cpus,
                                 .sampled_cpus = cpus,
                                 .usable_cpus = cpus,
                                 .may_take_cpus = true,
                                 .events = 2,
                                 .copies_stacks = true,
                                 .frequency = 999,
                                 .timed_events = 1,
                                 .is_usual_frequency = true,
                                 .page_size = 4 * KIB,
                                 .memory = (u64)cpus * 2048 * MIB,
                                 .locked_memory = UINT64_MAX,
                                 .descriptors = 524288};
}

static struct sizing_facts as_user(u32 cpus)
{
    struct sizing_facts facts = as_root(cpus);
    facts.may_take_cpus = false;
    facts.locked_memory = sizing_lockable(cpus, 516 * KIB, 8 * MIB);
    return facts;
}

static struct sizing decide_for(struct sizing_facts facts, struct sampling sampling)
{
    struct sizing sizing;
    assert_true(sizing_decide(&facts, &sampling, &sizing));
    assert_true(sizing_locked_memory(&facts, &sizing) <= facts.locked_memory);
    array_each (size, sizing.rings)
        assert_true(!*size || (*size >= facts.page_size && __builtin_popcountll(*size) == 1));
    assert_true(sizing.rings[RING_SIDE_BAND] >= 16 * KIB);
    assert_int_equal(sizing.rings[RING_SWITCHES] != 0, facts.has_switches);
    assert_true(sizing.stack_size % 8 == 0 && sizing.stack_size < sizing.spare_ring);
    return sizing;
}

static struct sizing decide(struct sizing_facts facts)
{
    return decide_for(facts, (struct sampling){0});
}

TEST(an_ordinary_user_is_never_cramped)
{
    for (u32 cpus = 1; cpus <= MOST_CPUS; cpus++) {
        for (int has_switches = 0; has_switches < 2; has_switches++) {
            struct sizing_facts facts = as_user(cpus);
            facts.has_switches = has_switches;
            struct sizing sizing = decide(facts);
            assert_false(sizing.is_cramped);
            assert_int_equal(sizing.frequency, 999);
            assert_true(sizing.span >= 15 * MILLISECOND);
            assert_true(sizing.stack_size >= (cpus <= 8 ? 63 : cpus <= 128 ? 32 : 16) * KIB);
        }
    }
}

TEST(the_manuals_table)
{
    /* CPUs; then the ring and the copy in KiB, for an ordinary user and for root. */
    static const u32 rows[][5] = {{2, 4096, 64, 8192, 64}, {4, 2048, 64, 8192, 64},
                                  {8, 1024, 64, 8192, 64}, {16, 512, 32, 4096, 64},
                                  {64, 512, 32, 1024, 64}, {128, 512, 32, 512, 32},
                                  {256, 256, 16, 512, 32}, {512, 256, 16, 512, 32}};
    array_each (row, rows) {
        struct sizing user = decide(as_user((*row)[0])), root = decide(as_root((*row)[0]));
        assert_int_equal(user.rings[RING_SAMPLES], (*row)[1] * KIB);
        assert_int_equal(ALIGN_UP(user.stack_size, KIB), (*row)[2] * KIB);
        assert_int_equal(root.rings[RING_SAMPLES], (*row)[3] * KIB);
        assert_int_equal(ALIGN_UP(root.stack_size, KIB), (*row)[4] * KIB);
    }
}

TEST(rings_fit_whatever_the_limits)
{
    static const u64 pages[] = {4 * KIB, 16 * KIB, 64 * KIB}, limits[] = {0, 64 * KIB, 64 * MIB};
    for (u32 cpus = 1; cpus <= MOST_CPUS; cpus++) {
        array_each (page, pages) {
            array_each (limit, limits) {
                struct sizing_facts facts = as_user(cpus);
                facts.has_switches = cpus % 2;
                facts.page_size = *page;
                facts.locked_memory = sizing_lockable(cpus, 512 * KIB + *page, *limit);
                struct sizing sizing = decide(facts);
                assert_int_equal(sizing.is_cramped, sizing.stack_size < 16 * KIB);
            }
        }
    }
    struct sizing_facts facts = as_user(64);
    facts.locked_memory = MIB;
    assert_false(sizing_decide(&facts, &(struct sampling){0}, &(struct sizing){0}));
}

TEST(root_locks_little_more_than_an_ordinary_user_may)
{
    for (u32 cpus = 1; cpus <= MOST_CPUS; cpus++) {
        struct sizing_facts facts = as_root(cpus);
        facts.has_switches = true;
        struct sizing sizing = decide(facts);
        assert_true(sizing_locked_memory(&facts, &sizing) <= MAX(100 * MIB, (u64)cpus * 660 * KIB));
        assert_true(sizing.stack_size >= 32 * KIB);
    }
}

TEST(only_small_copies_at_switches_share_the_ring_of_samples)
{
    for (u32 cpus = 1; cpus <= MOST_CPUS; cpus++) {
        struct sizing_facts facts = as_root(cpus);
        facts.has_switches = facts.samples_switches = true;
        struct sizing sizing = decide(facts);
        assert_int_equal(sizing.rings[RING_SWITCH_STACKS] != 0, cpus <= 12);
        assert_int_equal(sizing.switch_stack_size, cpus <= 12 ? sizing.stack_size : 16 * KIB);
    }
}

TEST(many_busy_cpus_get_a_rate_that_can_be_served)
{
    for (u32 cpus = 1; cpus <= MOST_CPUS; cpus++) {
        struct sizing_facts facts = as_root(cpus);
        facts.is_cpu_wide = true;
        struct sizing sizing = decide(facts);
        assert_int_equal(sizing.frequency == 999, cpus <= 64);
        assert_in_range(sizing.frequency * cpus, MIN(999 * cpus, 31000), 64000);
        facts.walks_in_kernel = true;
        assert_int_equal(decide(facts).frequency == 999, cpus <= 512);
        facts.walks_in_kernel = false;
        facts.timed_events = 2;
        assert_int_equal(decide(facts).frequency == 999, cpus <= 32);
        facts.is_usual_frequency = false;
        sizing = decide(facts);
        assert_true(sizing.frequency == 999 && !sizing.most_samples);
    }
}

TEST(four_threads_do_not_pay_for_128_cpus)
{
    struct sizing_facts facts = as_user(128);
    facts.threads = 4;
    struct sizing sizing = decide(facts), small = decide(as_user(4));
    assert_int_equal(sizing.frequency, small.frequency);
    assert_int_equal(sizing.stack_size, small.stack_size);
    assert_int_equal(sizing.rings[RING_DOORBELL], 0);

    facts.siblings = 300; /* under -t */
    assert_int_equal(decide(facts).frequency, small.frequency);

    facts = as_user(128); /* a command in a cpuset */
    facts.usable_cpus = 4;
    sizing = decide(facts);
    assert_true(sizing.stack_size == small.stack_size && sizing.span >= small.span);
}

TEST(what_is_asked_for_is_given_or_said)
{
    struct sampling large = {.ring_size = 16 * MIB}, deep = {.stack_size = 65528};
    assert_int_equal(decide_for(as_root(128), large).rings[RING_SAMPLES], 16 * MIB);
    assert_false(decide_for(as_root(128), large).is_cramped);
    assert_true(decide_for(as_user(128), large).is_cramped);
    assert_int_equal(decide_for(as_user(64), deep).stack_size, 65528);
    struct sizing_facts fast = as_user(256);
    fast.frequency = 4000;
    fast.is_usual_frequency = false;
    assert_true(decide(fast).stack_size == 8 * KIB && decide(fast).is_cramped);
}

TEST(a_crowd_of_threads_has_a_way_on_any_machine)
{
    for (u32 cpus = 1; cpus <= MOST_CPUS; cpus++) {
        struct sizing_facts user = as_user(cpus), root = as_root(cpus);
        user.threads = root.threads = 5000;
        user.descriptors = root.descriptors = 20000;
        assert_int_equal(decide(user).approach, APPROACH_TASKS);
        assert_int_equal(decide(root).approach, cpus <= 26 ? APPROACH_TASKS : APPROACH_CPUS);
        assert_int_equal(decide(user).rings[RING_DOORBELL], 0);
    }
    struct sizing_facts facts = as_user(64);
    facts.threads = 5000;
    facts.memory = 4096 * MIB;
    assert_int_equal(decide(facts).approach, APPROACH_NONE);
}

TEST(an_agent_that_walks_in_the_kernel_has_small_rings_and_full_copies)
{
    for (u32 cpus = 1; cpus <= MOST_CPUS; cpus++) {
        struct sizing_facts facts = as_root(cpus);
        facts.frequency = 49;
        facts.walks_in_kernel = true;
        struct sizing sizing = decide_for(facts, (struct sampling){.is_agent = true});
        assert_true(cpus * sizing.rings[RING_SAMPLES] <= MAX(16 * MIB, cpus * (512 * KIB)));
        assert_true(sizing.stack_size >= 63 * KIB && sizing.span >= 100 * MILLISECOND);
    }
}

RUN_TESTS(CASE(an_agent_that_walks_in_the_kernel_has_small_rings_and_full_copies),
          CASE(an_ordinary_user_is_never_cramped), CASE(the_manuals_table),
          CASE(only_small_copies_at_switches_share_the_ring_of_samples),
          CASE(rings_fit_whatever_the_limits),
          CASE(root_locks_little_more_than_an_ordinary_user_may),
          CASE(many_busy_cpus_get_a_rate_that_can_be_served),
          CASE(four_threads_do_not_pay_for_128_cpus), CASE(what_is_asked_for_is_given_or_said),
          CASE(a_crowd_of_threads_has_a_way_on_any_machine))
