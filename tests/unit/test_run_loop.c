/* The run loop, with a scripted source and clock. Times here are small numbers. */
#include "pipeline/live/run_loop.h"
#include "unit.h"

#define SOURCE_FD 7

struct bench {
    struct live_source source;
    struct run_loop loop;
    u64 now, end, source_due, chore_length;
    bool wants_chore;
    int other_fd;
    buffer log; /* "p" or, for all records, "P" is a pump; "c" a chore; each with its time */
};

static void note(struct bench *bench, char what)
{
    buffer_printf(&bench->log, "%c%d ", what, (int)bench->now);
}

static void pump(struct live_source *source, bool wants_all)
{
    note((struct bench *)source, wants_all ? 'P' : 'p');
}

static u64 due(const struct live_source *source)
{
    return ((const struct bench *)source)->source_due;
}

static bool sleep_until(void *context, int fd, int other_fd, u64 until)
{
    struct bench *bench = context;
    assert_int_equal(fd, SOURCE_FD);
    bench->other_fd = other_fd;
    bench->now = MAX(bench->now, MIN(until, bench->end));
    return bench->now < bench->end;
}

static void after_pump(void *context)
{
    ((struct bench *)context)->source_due = UINT64_MAX;
}

static void do_chore(void *context, u64 now)
{
    struct bench *bench = context;
    assert_int_equal(now, bench->now);
    note(bench, 'c');
    bench->now += bench->chore_length;
    bench->chore_length = 0;
}

static bool wants_chore(void *context)
{
    return ((struct bench *)context)->wants_chore;
}

static void bench_init(struct bench *bench, u64 end, struct chore chore)
{
    static const struct live_source_ops ops = {.pump = pump, .due = due};
    *bench = (struct bench){.source = {&ops, SOURCE_FD}, .end = end, .source_due = UINT64_MAX};
    run_loop_init(&bench->loop,
                  &(struct run_loop_setup){&bench->source, scripted_clock(&bench->now), sleep_until,
                                           after_pump, bench});
    chore.run = do_chore;
    chore.context = bench;
    run_loop_add(&bench->loop, chore);
}

static void assert_runs(struct bench *bench, const char *expected)
{
    while (run_loop_turn(&bench->loop, -1, UINT64_MAX))
        continue;
    assert_string_equal(buffer_as_text(&bench->log), expected);
    buffer_deinit(&bench->log);
    run_loop_deinit(&bench->loop);
}

TEST(a_chore_follows_a_pump_and_none_runs_at_the_end)
{
    struct bench bench;
    bench_init(&bench, 30, (struct chore){.due = 10, .interval = 10});
    assert_runs(&bench, "p10 c10 p20 c20 p30 ");
}

TEST(a_late_chore_runs_once_and_keeps_its_beat)
{
    struct bench bench;
    bench_init(&bench, 65, (struct chore){.due = 10, .interval = 10, .needs_all_records = true});
    bench.chore_length = 37;
    assert_runs(&bench, "P10 c10 P47 c47 P50 c50 P60 c60 p65 ");
}

TEST(a_chore_with_no_interval_runs_once)
{
    struct bench bench;
    bench_init(&bench, 90, (struct chore){.due = 25});
    assert_runs(&bench, "p25 c25 p90 ");
}

TEST(a_chore_that_is_not_wanted_wakes_nobody)
{
    struct bench bench;
    bench_init(&bench, 58, (struct chore){.is_wanted = wants_chore, .interval = 10});
    assert_true(run_loop_turn(&bench.loop, 3, 45));
    assert_int_equal(bench.other_fd, 3);
    bench.wants_chore = true;
    assert_runs(&bench, "p45 p45 c45 p50 c50 p58 ");
}

TEST(a_source_is_pumped_when_it_is_due)
{
    struct bench bench;
    bench_init(&bench, 50, (struct chore){.due = 40, .needs_all_records = true});
    bench.source_due = 15;
    assert_runs(&bench, "p15 P40 c40 p50 ");
}

RUN_TESTS(CASE(a_chore_follows_a_pump_and_none_runs_at_the_end),
          CASE(a_late_chore_runs_once_and_keeps_its_beat), CASE(a_chore_with_no_interval_runs_once),
          CASE(a_chore_that_is_not_wanted_wakes_nobody), CASE(a_source_is_pumped_when_it_is_due))
