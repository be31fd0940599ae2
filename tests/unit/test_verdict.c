#include "analysis/verdict/verdict.h"
#include "unit.h"

static struct evidence busy(void)
{
    return (struct evidence){
        .wall = 1, .user = 0.95, .kernel = 0.05, .cpus = 4, .knows_waits = true};
}

static enum bound with_finding(enum finding_kind kind)
{
    struct evidence evidence = busy();
    evidence.findings = (finding_list){&(struct finding){.kind = kind}, 1, 1};
    return bound_of(&evidence);
}

TEST(counters_refine_a_busy_program)
{
    assert_int_equal(with_finding(FINDING_HEALTHY), BOUND_CPU);
    assert_int_equal(with_finding(FINDING_BRANCHES_HURT), BOUND_CPU);
    assert_int_equal(with_finding(FINDING_BRANCHES_BAD), BOUND_BRANCH);
    assert_int_equal(with_finding(FINDING_MEMORY), BOUND_MEMORY);
}

TEST(idle_threads_have_no_say)
{
    struct evidence evidence = busy();
    const enum wait_kind idle[] = {WAIT_CONDITION, WAIT_JOIN, WAIT_CHILD, WAIT_IO, WAIT_SLEEP};
    array_each (kind, idle)
        evidence.waited[*kind] = evidence.longest[*kind] = 64;
    assert_int_equal(bound_of(&evidence), BOUND_CPU);
}

TEST(a_full_machine_is_not_a_queue)
{
    struct evidence evidence = busy();
    evidence.runnable = 1;
    assert_int_equal(bound_of(&evidence), BOUND_RUNQUEUE);
    evidence.cpus = 1;
    assert_int_equal(bound_of(&evidence), BOUND_CPU);
}

TEST(waiting_that_was_not_recorded_gives_no_verdict)
{
    assert_int_equal(bound_of(&(struct evidence){.wall = 1, .user = 0.1, .cpus = 1}),
                     BOUND_UNKNOWN);
    struct evidence stopped = busy();
    stopped.wall = 100;
    stopped.runnable = 2;
    assert_int_equal(bound_of(&stopped), BOUND_UNKNOWN);
}

static struct evidence with_path(enum wait_kind kind, double waited)
{
    struct evidence evidence = busy();
    evidence.knows_causes = evidence.has_path = true;
    evidence.held[kind] = waited;
    evidence.held_running = 1 - waited;
    return evidence;
}

TEST(the_path_decides_and_not_a_busy_bystander)
{
    struct evidence evidence = with_path(WAIT_IO, 0.9);
    assert_int_equal(bound_of(&evidence), BOUND_IO);
    evidence = with_path(WAIT_SLEEP, 0.3);
    evidence.waited[WAIT_MUTEX] = evidence.runnable = 3;
    assert_int_equal(bound_of(&evidence), BOUND_CPU);
}

TEST(waits_with_no_cause_are_unclear_unless_it_was_busy)
{
    struct evidence evidence = with_path(WAIT_UNKNOWN, 0.9);
    assert_int_equal(bound_of(&evidence), BOUND_CPU);
    evidence.all_blocked = 0.9;
    assert_int_equal(bound_of(&evidence), BOUND_UNCLEAR);
}

TEST(a_quota_counts_only_if_it_held_the_target_back)
{
    struct evidence evidence = with_path(WAIT_RUNNABLE, 0.8);
    evidence.user = evidence.quota = 0.2;
    evidence.runnable = 0.8;
    assert_int_equal(bound_of(&evidence), BOUND_RUNQUEUE);
    evidence.throttled = 3;
    evidence.throttled_share = 1;
    assert_int_equal(bound_of(&evidence), BOUND_QUOTA);
    assert_float_equal(evidence_held_back(&evidence), 0.8, 1e-6);
}

RUN_TESTS(CASE(the_path_decides_and_not_a_busy_bystander),
          CASE(waits_with_no_cause_are_unclear_unless_it_was_busy),
          CASE(a_quota_counts_only_if_it_held_the_target_back),
          CASE(counters_refine_a_busy_program), CASE(idle_threads_have_no_say),
          CASE(a_full_machine_is_not_a_queue), CASE(waiting_that_was_not_recorded_gives_no_verdict))
