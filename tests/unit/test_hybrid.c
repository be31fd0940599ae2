/* The parts of a hybrid CPU's events, and the speeds of its cores. */
#include "event/hybrid/parts.h"
#include "machines.h"
#include "pipeline/replay/core_speeds.h"
#include "profile/core_shares.h"

static void assert_shown(const char *asked, const char *expected)
{
    struct evlist list = parsed(asked);
    AUTO_BUFFER names = {0};
    evlist_merge_parts(&list);
    vec_each (event, &list.events)
        if (event_is_shown(event))
            buffer_printf(&names, "%s%s", names.count ? " " : "", event->name);
    assert_string_equal(buffer_as_text(&names), expected);
    evlist_deinit(&list);
}

TEST(what_was_asked_for_by_one_name_is_shown_by_it)
{
    use_machine(INTEL_HYBRID);
    assert_shown("cycles:P,cs,LLC-load-misses", "cycles:P cs LLC-load-misses");
    assert_shown("cycles:u,cycles:k,cycles", "cycles:u cycles:k cycles");
    assert_shown("{cycles,instructions}:S", "cycles instructions");
    assert_shown("mem-stores:P,cpu/mem-loads,ldlat=30/P", "mem-stores:P mem-loads/ldlat=30/P");
    assert_shown("cycles/name=mine/", "mine");
    assert_shown("cpu_atom/cycles/k,cpu_core/cycles/u,cpu_atom/cycles/u",
                 "cpu_atom/cycles/k cycles:u");
    assert_shown("r1a,cpu/event=0x3c/",
                 "cpu_atom/r1a/ cpu_core/r1a/ cpu_atom/event=0x3c/ cpu_core/event=0x3c/");
    use_machine(INTEL_SERVER);
    assert_shown("cycles,cas_count_read",
                 "cycles uncore_imc_0/cas_count_read/ uncore_imc_1/cas_count_read/");
}

TEST(an_exact_name_comes_before_a_loose_one)
{
    use_machine(INTEL_HYBRID);
    struct evlist list = parsed("cycles:k,cycles");
    bool is_part;
    evlist_merge_parts(&list);
    assert_int_equal(evlist_find_name(&list, "cycles", &is_part), 2);
    assert_false(is_part);
    assert_int_equal(evlist_find_name(&list, "cpu_core/cycles/", &is_part), 3);
    assert_true(is_part);
    assert_int_equal(evlist_find_name(&list, "cpu_atom/cycles:k/", &is_part), 0);
    assert_true(is_part);
    static const char *const absent[] = {"cycles:u", "cyc", "cpu_core", "cpu_core//", "", "/", ":"};
    array_each (name, absent)
        assert_int_equal(evlist_find_name(&list, *name, &is_part), NO_EVENT);
    evlist_deinit(&list);
}

TEST(the_whole_is_as_precise_as_its_weakest_part)
{
    use_machine(INTEL_HYBRID);
    struct evlist list = parsed("cpu_atom/cycles/ppp,cpu_core/cycles/p");
    evlist_merge_parts(&list);
    assert_int_equal(evlist_precision_of(&list, 0), 1);
    evlist_split_parts(&list);
    assert_int_equal(evlist_precision_of(&list, 0), 3);
    assert_string_equal(list.events.items[0].name, "cpu_atom/cycles/ppp");
    evlist_deinit(&list);
}

/* Of equal cycles on the two kinds, the first's share of the time; or -1 if that is unknown. */
static double time_on_first(struct core_speeds *speeds, struct recording *recording)
{
    core_shares shares = {0};
    recording->events = parsed("cycles");
    evlist_merge_parts(&recording->events);
    core_speeds_settle(speeds, recording);
    vec_each (event, &recording->events.events)
        core_shares_add(&shares, event->part, (struct weight){1000, 1});
    double percent =
        core_shares_are_timed(&shares) ? core_share_percent(&shares, shares.items, true) : -1;
    vec_deinit(&shares);
    core_speeds_deinit(speeds);
    recording_deinit(recording);
    return percent;
}

/* A sample each million cycles, and a pause of up to 3 ms before `pausing` of each 100. */
static void sample_at_speed(struct core_speeds *speeds, u32 event, u64 gigahertz, u64 pausing)
{
    struct record record = {.event = event, .time = SECOND, .sample.period = 1000000};
    u64 seed = 1;
    for (u64 i = 0; i < 1000; i++) {
        record.time += MILLISECOND / gigahertz;
        record.time += i % 100 < pausing ? random_below(&seed, 3 * MILLISECOND) : 0;
        core_speeds_add(speeds, &record);
    }
}

TEST(pauses_do_not_make_a_core_seem_slow)
{
    struct core_speeds speeds = {0};
    use_machine(INTEL_HYBRID);
    sample_at_speed(&speeds, 0, 1, 0);
    sample_at_speed(&speeds, 1, 4, 60);
    assert_float_equal(time_on_first(&speeds, &(struct recording){0}), 80, 0.1);
}

TEST(a_kind_on_which_the_thread_always_paused_has_no_known_speed)
{
    struct core_speeds speeds = {0};
    use_machine(INTEL_HYBRID);
    sample_at_speed(&speeds, 0, 1, 0);
    sample_at_speed(&speeds, 1, 4, 100);
    assert_float_equal(time_on_first(&speeds, &(struct recording){0}), -1, 0);
}

TEST(counters_come_before_samples)
{
    struct core_speeds speeds = {0};
    use_machine(INTEL_HYBRID);
    struct recording recording = {.counted = parsed("instructions,cycles")};
    static const u64 values[] = {7, 7, 2 * SECOND / 10, 3 * SECOND / 10};
    array_each (value, values)
        vec_push(&recording.counts.values,
                 (struct count){*value, SECOND, SECOND / 10, COUNT_READ, 0});
    sample_at_speed(&speeds, 0, 1, 0);
    sample_at_speed(&speeds, 1, 1, 0);
    assert_float_equal(time_on_first(&speeds, &recording), 60, 0.01);
}

RUN_TESTS(CASE(what_was_asked_for_by_one_name_is_shown_by_it),
          CASE(an_exact_name_comes_before_a_loose_one),
          CASE(the_whole_is_as_precise_as_its_weakest_part),
          CASE(pauses_do_not_make_a_core_seem_slow),
          CASE(a_kind_on_which_the_thread_always_paused_has_no_known_speed),
          CASE(counters_come_before_samples))
