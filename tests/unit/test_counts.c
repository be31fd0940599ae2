/* From raw counts to rows, ratios and findings. */
#include <math.h>

#include "base/clock.h"
#include "machines.h"
#include "view/text/count_view.h"

/* A count that had a counter for this percentage of a second. */
#define RAN(value, percent, group)                                                                 \
    ((struct count){(u64)(value), SECOND, (percent)*SECOND / 100, COUNT_READ, group})
#define ALL(value) RAN(value, 100, 0)

#define text_of(events, separator, ...)                                                            \
    print_counts(events, separator, (struct count[]){__VA_ARGS__})

static char *print_counts(const char *events, const char *separator, struct count *values)
{
    struct evlist list = parsed(events);
    struct counts counts = {.values = {values, list.events.count, 0}, .wall = SECOND};
    struct count_table table = {0};
    struct out out = {.fd = -1};
    count_table_add(&table, &list, &counts);
    counts_print(&out, &(struct count_style){.separator = separator}, &table, "it");
    count_table_deinit(&table);
    evlist_deinit(&list);
    return buffer_as_text(&out.text);
}

TEST(hybrid_parts_are_summed_and_not_scaled_for_time_on_other_cores)
{
    use_machine(INTEL_HYBRID);
    AUTO_FREE char *text = text_of("cycles,instructions", ",", RAN(100, 25, 0), RAN(900, 75, 0),
                                   RAN(100, 25, 0), RAN(1900, 75, 0));
    assert_holds(text, "1000,,cycles,1000000000,100.00,");
    assert_holds(text, "100,,cpu_atom/cycles/,250000000,25.00,");
    assert_holds(text, "2000,,instructions,1000000000,100.00,2.00,insn per cycle");
    assert_holds(text, "100,,cpu_atom/instructions/,250000000,25.00,1.00,insn per cycle");
    AUTO_FREE char *one_kind = text_of("cycles", ",", RAN(0, 0, 0), ALL(7));
    assert_holds(one_kind, "7,,cycles,1000000000,100.00,,\n0,,cpu_atom/cycles/");
    AUTO_FREE char *shared = text_of("cycles", ",", RAN(100, 10, 0), RAN(400, 40, 0));
    assert_holds(shared, "1000,,cycles,500000000,50.00,");
}

TEST(turns_on_one_kind_of_core_do_not_scale_the_other)
{
    use_machine(INTEL_HYBRID);
    AUTO_FREE char *text = text_of("cycles,branches", ",", RAN(100, 40, 0), RAN(300, 30, 0),
                                   RAN(10, 40, 0), RAN(20, 20, 0));
    assert_holds(text, "700,,cycles,");
    assert_holds(text, "\n100,,cpu_atom/cycles/,");
    assert_holds(text, "\n70,,branches,");
    assert_holds(text, "\n10,,cpu_atom/branches/,");
    AUTO_FREE char *no_turn = text_of("cycles,branches", ",", RAN(100, 20, 0), RAN(300, 80, 0),
                                      RAN(0, 0, 0), RAN(80, 80, 0));
    assert_holds(no_turn, "\n100,,branches,");
    assert_holds(no_turn, "\n<not counted>,,cpu_atom/branches/,");
    assert_holds(no_turn, "\n80,,cpu_core/branches/,");
    AUTO_FREE char *never = text_of("cycles", ",", RAN(0, 0, 0), RAN(0, 0, 0));
    assert_holds(never, "<not counted>,,cycles,");
}

TEST(an_event_that_a_third_kind_of_core_lacks_is_not_made_up)
{
    use_machine(INTEL_HYBRID, "cpu_lowpower/type=9", "cpu_lowpower/cpus=12-13");
    AUTO_FREE char *text = text_of("cycles,mem-stores", ",", RAN(1, 25, 0), RAN(1, 25, 0),
                                   RAN(1, 50, 0), RAN(30, 25, 0), RAN(40, 25, 0));
    assert_holds(text, "\n70,,mem-stores,");
}

TEST(uncore_boxes_are_one_row_in_their_unit)
{
    use_machine(INTEL_SERVER);
    AUTO_FREE char *text = text_of("cas_count_read", ",", ALL(3), ALL(4));
    assert_string_equal(text, "3.50,MiB,cas_count_read,2000000000,100.00,,\n");
}

TEST(a_ratio_needs_events_that_were_counted_together)
{
    use_machine(INTEL_SERVER);
    AUTO_FREE char *apart = text_of("cycles,instructions", ",", RAN(10, 50, 0), RAN(20, 50, 0));
    AUTO_FREE char *grouped = text_of("cycles,instructions", ",", RAN(10, 50, 1), RAN(20, 50, 1));
    AUTO_FREE char *unlike = text_of("cycles,instructions:u", ",", ALL(10), ALL(20));
    assert_holds(apart, "40,,instructions,500000000,50.00,,\n");
    assert_holds(grouped, "40,,instructions,500000000,50.00,2.00,insn per cycle\n");
    assert_null(strstr(unlike, "insn"));
}

static void assert_reading(double instructions, double branch_misses, double cache_misses,
                           const char *expected)
{
    AUTO_FREE char *text = text_of(
        "task-clock,cycles,instructions,branches,branch-misses,cache-misses", NULL, ALL(1e9),
        ALL(3e9), ALL(instructions), ALL(1e8), ALL(branch_misses), ALL(cache_misses));
    assert_holds(text, expected);
}

TEST(readings)
{
    use_machine(INTEL_SERVER);
    assert_reading(9e8, 1e5, 2e7, "memory-bound: 0.30 instructions a cycle, with 20.0 million");
    assert_reading(9e8, 1e5, 1e3, "often stalls: 0.30 instructions a cycle, with few cache");
    assert_reading(6e9, 7e6, 2e7, "Branch misses hurt: 7.0%");
    assert_reading(9e8, 2e7, 1e3, "elapsed\n\n Branch misses need fixing: 20.0%");
    assert_reading(6e9, 1e5, 2e7, "runs it well: 2.00");
    AUTO_FREE char *text =
        text_of("topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound", NULL,
                RAN(10, 50, 1), RAN(10, 50, 1), RAN(20, 50, 1), RAN(60, 50, 1));
    assert_holds(text, "20.00% frontend bound");
    assert_holds(text, "60%, wait for data");
}

TEST(student_quantiles_match_the_tables)
{
    static const double rows[][3] = {
        {0.95, 1, 12.706}, {0.95, 10, 2.228}, {0.999, 18, 3.922}, {0.99, 1000, 2.581}};
    array_each (row, rows)
        assert_true(fabs(student_quantile((*row)[0], (*row)[1]) - (*row)[2]) < 0.002);
}

RUN_TESTS(CASE(turns_on_one_kind_of_core_do_not_scale_the_other),
          CASE(an_event_that_a_third_kind_of_core_lacks_is_not_made_up),
          CASE(hybrid_parts_are_summed_and_not_scaled_for_time_on_other_cores),
          CASE(uncore_boxes_are_one_row_in_their_unit),
          CASE(a_ratio_needs_events_that_were_counted_together), CASE(readings),
          CASE(student_quantiles_match_the_tables))
