/* Which records of whole CPUs belong to an attached target. */
#include <unistd.h>

#include "capture/perf/task_filter.h"
#include "unit.h"

#define TARGET 100
#define OTHER 200

static bool keeps(struct task_filter *filter, u32 type, i32 pid, i32 tid, i32 parent)
{
    return task_filter_keeps(
        filter, &(struct record){.type = type, .pid = pid, .tid = tid, .task = {parent, parent}});
}

TEST(children_are_followed_from_their_start_to_their_end)
{
    struct target target = {0};
    struct task_filter filter;
    vec_push(&target.pids, TARGET);
    task_filter_init_for_cpus(&filter, &target);
    assert_true(keeps(&filter, PERF_RECORD_SAMPLE, TARGET, TARGET + 1, 0));
    assert_false(keeps(&filter, PERF_RECORD_SAMPLE, OTHER, OTHER, 0));
    assert_false(keeps(&filter, PERF_RECORD_MMAP2, OTHER, OTHER, 0));
    assert_false(keeps(&filter, PERF_RECORD_SWITCH_CPU_WIDE, 0, 0, 0));
    assert_true(keeps(&filter, PERF_RECORD_LOST, OTHER, OTHER, 0));

    assert_true(keeps(&filter, PERF_RECORD_FORK, 300, 300, TARGET));
    assert_true(keeps(&filter, PERF_RECORD_FORK, 400, 400, 300));
    assert_true(keeps(&filter, PERF_RECORD_SAMPLE, 400, 400, 0));
    assert_true(keeps(&filter, PERF_RECORD_EXIT, 400, 400, 300));
    assert_false(keeps(&filter, PERF_RECORD_SAMPLE, 400, 400, 0));

    /* Their ids are used again. */
    assert_true(keeps(&filter, PERF_RECORD_FORK, TARGET, 400, TARGET));
    assert_true(keeps(&filter, PERF_RECORD_SAMPLE, TARGET, 400, 0));
    assert_false(keeps(&filter, PERF_RECORD_FORK, 300, 300, OTHER));
    assert_false(keeps(&filter, PERF_RECORD_SAMPLE, 300, 300, 0));
    task_filter_deinit(&filter);
    target_deinit(&target);
}

TEST(one_thread_has_its_samples_and_its_process_the_side_band)
{
    struct target target = {0};
    struct task_filter filter;
    i32 self = getpid();
    vec_push(&target.tids, self);
    task_filter_init_for_cpus(&filter, &target);
    assert_true(keeps(&filter, PERF_RECORD_SAMPLE, self, self, 0));
    assert_false(keeps(&filter, PERF_RECORD_SAMPLE, self, self + 1, 0));
    assert_true(keeps(&filter, PERF_RECORD_MMAP2, self, self + 1, 0));
    assert_false(keeps(&filter, PERF_RECORD_FORK, self + 2, self + 2, self));
    task_filter_deinit(&filter);
    target_deinit(&target);
}

TEST(the_kernel_learns_nothing_of_a_process_while_a_thread_of_it_is_sampled_twice)
{
    struct task_filter filter;
    task_filter_init_for_threads(&filter, 1, 1);
    assert_true(task_filter_add_thread(&filter, TARGET));
    assert_true(task_filter_add_thread(&filter, TARGET + 1));
    assert_false(task_filter_add_thread(&filter, TARGET));
    keeps(&filter, PERF_RECORD_FORK, TARGET, TARGET + 2, TARGET);
    assert_true(keeps(&filter, RECORD_WALK_MISS, TARGET, TARGET, 0));

    keeps(&filter, PERF_RECORD_FORK, TARGET, TARGET + 1, TARGET);
    keeps(&filter, PERF_RECORD_FORK, OTHER, OTHER, TARGET + 1);
    assert_false(keeps(&filter, RECORD_WALK_MISS, TARGET, TARGET, 0));
    keeps(&filter, PERF_RECORD_EXIT, TARGET, TARGET + 1, TARGET);
    assert_true(keeps(&filter, RECORD_WALK_MISS, TARGET, TARGET, 0));
    assert_false(keeps(&filter, RECORD_WALK_MISS, OTHER, OTHER, 0));
    task_filter_deinit(&filter);
}

RUN_TESTS(CASE(the_kernel_learns_nothing_of_a_process_while_a_thread_of_it_is_sampled_twice),
          CASE(children_are_followed_from_their_start_to_their_end),
          CASE(one_thread_has_its_samples_and_its_process_the_side_band))
