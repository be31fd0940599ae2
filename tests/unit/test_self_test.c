#include "analysis/self_test/judge.h"
#include "base/text.h"
#include "unit.h"

#define MS MILLISECOND

static const struct conditions quiet = {0}, lossy = {.gave_up_samples = true},
                               behind = {.gave_up_stacks = true},
                               stolen = {.stolen_time = 100 * MS};

/* A skip always has its reason. */
static enum outcome outcome_of(struct judgement judgement)
{
    assert_true(judgement.outcome == OUTCOME_SKIP ? judgement.reason != NULL
                                                  : judgement.expected && judgement.got);
    judgement_deinit(&judgement);
    return judgement.outcome;
}

#define assert_outcome(judgement, outcome)                                                         \
    assert_int_equal(outcome_of(judgement), OUTCOME_##outcome)

static struct sighting even(u64 samples)
{
    return (struct sighting){samples, (double)samples, (double)samples};
}

static struct judgement shares_of(struct sighting a, struct sighting b, struct sighting c,
                                  const struct conditions *conditions)
{
    return judge_shares((u64[]){600 * MS, 300 * MS, 100 * MS}, (struct sighting[]){a, b, c}, 3,
                        conditions);
}

TEST(the_margin_of_shares_follows_the_number_of_samples)
{
    assert_outcome(shares_of(even(610), even(285), even(105), &quiet), PASS);
    assert_outcome(shares_of(even(50), even(40), even(10), &quiet), PASS);
    assert_outcome(shares_of(even(500), even(400), even(100), &quiet), FAIL);
    assert_outcome(shares_of(even(650), even(350), even(0), &quiet), FAIL);
    assert_outcome(shares_of(even(0), even(30), even(10), &quiet), SKIP);
    assert_outcome(shares_of(even(500), even(400), even(100), &lossy), SKIP);
    assert_outcome(shares_of(even(500), even(400), even(100), &stolen), SKIP);
    assert_outcome(shares_of(even(100), even(300), even(600), &stolen), FAIL);
}

TEST(one_heavy_sample_is_not_many)
{
    struct sighting lumpy = {301, 300 + 200, 300 + 200 * 200};
    assert_outcome(shares_of(even(400), lumpy, even(100), &quiet), SKIP);
}

TEST(chance_alone_seldom_fails_the_shares)
{
    u64 seed = 1, failures = 0;
    for (int run = 0; run < 5000; run++) {
        u64 counts[3] = {0};
        for (int sample = 0; sample < 200; sample++) {
            u64 tenth = random_below(&seed, 10);
            counts[(tenth >= 6) + (tenth >= 9)]++;
        }
        failures += outcome_of(shares_of(even(counts[0]), even(counts[1]), even(counts[2]),
                                         &quiet)) != OUTCOME_PASS;
    }
    assert_in_range(failures, 0, 1);
}

static struct judgement coverage_of(u64 own, u64 seen, bool is_exact,
                                    const struct conditions *conditions)
{
    return judge_coverage((struct coverage[]){{200 * MS, 200 * MS}, {own * MS, seen * MS}}, 2,
                          is_exact, conditions);
}

TEST(every_part_of_the_work_must_be_seen)
{
    assert_outcome(coverage_of(200, 190, true, &quiet), PASS);
    assert_outcome(coverage_of(200, 0, true, &quiet), FAIL);
    assert_outcome(coverage_of(200, 100, false, &quiet), FAIL);
    assert_outcome(coverage_of(200, 400, true, &quiet), FAIL);
    assert_outcome(coverage_of(200, 400, false, &quiet), PASS);
    assert_outcome(coverage_of(200, 0, true, &lossy), SKIP);
    assert_outcome(coverage_of(200, 100, true, &stolen), SKIP);
    assert_outcome(coverage_of(200, 0, true, &stolen), FAIL);
    assert_outcome(coverage_of(5, 0, true, &quiet), PASS);
    assert_outcome(judge_coverage(&(struct coverage){5 * MS, 0}, 1, true, &quiet), SKIP);
}

static struct stack_counts counts_of(const char *stack, bool is_cut)
{
    struct stack_counts counts = {0};
    string_vec expected = {0}, got = {0};
    text_split(&expected, "leaf step step main", " ");
    text_split(&got, stack, " ");
    stack_counts_add(&counts, &expected, (const char *const *)got.items, got.count, is_cut, 7);
    string_vec_deinit(&expected);
    string_vec_deinit(&got);
    assert_int_equal(counts.right + counts.cut + counts.wrong, 7);
    return counts;
}

TEST(a_stack_is_right_only_with_every_caller)
{
    assert_true(counts_of("leaf step step main _start", false).right);
    assert_true(counts_of("leaf step", true).cut);
    assert_true(counts_of("leaf step step main", true).cut);
    assert_true(counts_of("leaf step", false).wrong);
    assert_true(counts_of("leaf step main _start", false).wrong);
    assert_true(counts_of("leaf step step step main", false).wrong);
    assert_true(counts_of("leaf other", true).wrong);
}

TEST(nothing_excuses_a_wrong_stack)
{
    assert_outcome(judge_stacks((struct stack_counts){198, 2, 0}, false, &quiet), PASS);
    assert_outcome(judge_stacks((struct stack_counts){150, 50, 0}, false, &quiet), FAIL);
    assert_outcome(judge_stacks((struct stack_counts){150, 50, 0}, false, &behind), SKIP);
    assert_outcome(judge_stacks((struct stack_counts){199, 0, 1}, false, &behind), FAIL);
    assert_outcome(judge_stacks((struct stack_counts){3, 0, 0}, false, &quiet), SKIP);
    assert_outcome(judge_stacks((struct stack_counts){20, 180, 0}, true, &quiet), PASS);
    assert_outcome(judge_stacks((struct stack_counts){0, 200, 0}, true, &quiet), SKIP);
    assert_outcome(judge_stacks((struct stack_counts){199, 0, 1}, true, &quiet), FAIL);
}

TEST(times_lie_within_the_programs_own)
{
    struct bounds own = {200 * MS, 260 * MS};
    struct judgement (*const judges[])(struct bounds, u64,
                                       const struct conditions *) = {judge_wait, judge_cpu_time};
    array_each (judge, judges) {
        assert_outcome((*judge)(own, 199 * MS, &quiet), PASS);
        assert_outcome((*judge)(own, 265 * MS, &quiet), PASS);
        assert_outcome((*judge)(own, 100 * MS, &quiet), FAIL);
        assert_outcome((*judge)(own, 350 * MS, &quiet), FAIL);
        assert_outcome((*judge)(own, 350 * MS, &stolen), SKIP);
        assert_outcome((*judge)(own, 0, &stolen), FAIL);
    }
}

TEST(a_late_look_excuses_no_more_than_its_lateness)
{
    struct conditions late = {.late_time = 300 * MS};
    assert_outcome(judge_wait((struct bounds){200 * MS, 210 * MS}, 420 * MS, &late), SKIP);
    assert_outcome(judge_wait((struct bounds){200 * MS, 210 * MS}, 900 * MS, &late), FAIL);
    assert_outcome(coverage_of(200, 0, true, &late), FAIL);
    late.looks_for_samples = true;
    assert_outcome(coverage_of(200, 0, true, &late), SKIP);
}

TEST(counts_lie_within_the_programs_own)
{
    assert_outcome(judge_events((struct bounds){2000, 2100}, 2110), PASS);
    assert_outcome(judge_events((struct bounds){2000, 2100}, 1900), FAIL);
    assert_outcome(judge_events((struct bounds){2000, 2100}, 2300), FAIL);
}

TEST(an_estimate_of_instructions_has_more_room)
{
    struct bounds time = {200 * MS, 210 * MS};
    assert_outcome(judge_instructions(1000000, time, 1020000, false), PASS);
    assert_outcome(judge_instructions(1000000, time, 900000, false), FAIL);
    assert_outcome(judge_instructions(1000000, time, 1300000, false), FAIL);
    assert_outcome(judge_instructions(1000000, time, 900000, true), PASS);
    assert_outcome(judge_instructions(1000000, time, 500000, true), FAIL);
    assert_outcome(judge_instructions(0, time, 500000, false), SKIP);
}

RUN_TESTS(CASE(the_margin_of_shares_follows_the_number_of_samples),
          CASE(one_heavy_sample_is_not_many), CASE(chance_alone_seldom_fails_the_shares),
          CASE(every_part_of_the_work_must_be_seen), CASE(a_stack_is_right_only_with_every_caller),
          CASE(nothing_excuses_a_wrong_stack), CASE(times_lie_within_the_programs_own),
          CASE(a_late_look_excuses_no_more_than_its_lateness),
          CASE(counts_lie_within_the_programs_own), CASE(an_estimate_of_instructions_has_more_room))
