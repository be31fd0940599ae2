/* Thread time, from scripted records to samples and their intervals. No real clock is read. */
#include <linux/futex.h>

#include "event/waiting.h"
#include "pipeline/live/slice.h"
#include "pipeline/live/waits.h"
#include "profile/filter.h"
#include "unit.h"

#define START (100 * SECOND)
#define PID 50
#define RANGE (20 * MILLISECOND)

struct seen_sample {
    u64 time, period, weight, address, site;
    struct wait_label label;
    struct wait_cause cause;
    interval_vec intervals;
};

struct script {
    struct machine machine;
    struct waits *waits;
    u64 now, most_lateness;
    interval_vec true_waits;
    struct record_look look; /* what /proc would show; nothing if it has no call */
    u64 chain[2];

    VEC(struct seen_sample) samples;
    interval_vec running;
    struct thread_totals totals;
};

static void keep(void *context, struct record *record)
{
    struct script *script = context;
    const struct sample *sample = &record->sample;
    if (record->type == RECORD_INTERVALS) {
        vec_each (interval, &record->intervals)
            vec_push(&script->running, *interval);
        return;
    }
    struct seen_sample seen = {.time = record->time,
                               .period = sample->period,
                               .weight = sample->weight,
                               .address = sample->address,
                               .site =
                                   sample->callchain.count > 3 ? words_at(sample->callchain, 3) : 0,
                               .label = wait_label_of_code(wait_code_at(sample->ip)),
                               .cause = sample->intervals->cause};
    vec_each (interval, sample->intervals)
        vec_push(&seen.intervals, *interval);
    vec_push(&script->samples, seen);
    script->most_lateness = MAX(script->most_lateness, script->now - record->time);
}

static struct sample stack_at(struct script *script, u64 site)
{
    script->chain[0] = PERF_CONTEXT_USER;
    script->chain[1] = site;
    return (struct sample){.callchain = {(const u8 *)script->chain, 2, false},
                           .walk_end = WALK_WHOLE};
}

static bool look(void *context, UNUSED i32 pid, UNUSED i32 tid, struct sample *stack,
                 struct record_look *found)
{
    struct script *script = context;
    *stack = stack_at(script, 0x700);
    *found = script->look;
    found->stack = stack;
    return found->call != NULL;
}

static void script_init(struct script *script)
{
    *script = (struct script){.now = START};
    script->waits = waits_create(&(struct waits_setup){.machine = &script->machine,
                                                       .arch = &arch_x86_64,
                                                       .sink = {keep, script},
                                                       .follows_children = true,
                                                       .clock = scripted_clock(&script->now),
                                                       .look = look,
                                                       .look_context = script});
    waits_start(script->waits);
    waits_add_thread(script->waits, PID, PID, STATE_RUNNING, START);
}

static void script_finish(struct script *script)
{
    script->totals = waits_finish(script->waits, script->now);
}

static void script_deinit(struct script *script)
{
    waits_destroy(script->waits);
    machine_deinit(&script->machine);
    vec_each (sample, &script->samples)
        vec_deinit(&sample->intervals);
    vec_deinit(&script->samples);
    vec_deinit(&script->running);
    vec_deinit(&script->true_waits);
}

static void add(struct script *script, struct record record)
{
    record.time = script->now;
    record.pid = PID;
    record.tid = record.tid ? record.tid : PID;
    waits_add(script->waits, &record);
}

static void pass_waiting(struct script *script, u64 time)
{
    vec_push(&script->true_waits,
             (struct interval){.start = script->now, .end = script->now + time, .time = time});
    script->now += time;
}

static void leave_cpu(struct script *script, bool is_preempted)
{
    add(script, (struct record){.type = PERF_RECORD_SWITCH,
                                .misc = PERF_RECORD_MISC_SWITCH_OUT |
                                        (is_preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0)});
}

static void take_cpu(struct script *script)
{
    add(script, (struct record){.type = PERF_RECORD_SWITCH});
}

/* `site` is that of a sample at the switch, or 0 for none. */
static void run_then_wait(struct script *script, u64 run, u64 wait, u64 site, bool is_preempted)
{
    script->now += run;
    if (site)
        add(script, (struct record){.type = RECORD_SWITCH_STACK, .sample = stack_at(script, site)});
    leave_cpu(script, is_preempted);
    pass_waiting(script, wait);
    take_cpu(script);
}

static u64 time_within(const interval_vec *intervals, u64 from, u64 to)
{
    u64 sum = 0;
    vec_each (interval, intervals)
        sum += interval->end > from && interval->start < to
                   ? interval_clip(*interval, from, to).time
                   : 0;
    return sum;
}

/* As `--time` would give it. */
static u64 reported_within(const struct script *script, u64 from, u64 to)
{
    struct sample_filter filter = {0};
    struct clipped_intervals clipped = {0};
    u64 sum = 0;
    filter_add_time(&filter, (struct time_range){from, to});
    vec_each (seen, &script->samples) {
        struct interval_list list = {.items = seen->intervals.items,
                                     .count = seen->intervals.count};
        struct record record = {.time = seen->time, .sample.intervals = &list};
        sum += filter_clip_sample(&filter, &record, &clipped) ? record.sample.period : 0;
    }
    vec_deinit(&clipped.parts);
    filter_deinit(&filter);
    return sum;
}

static u64 time_at_site(const struct script *script, u64 site)
{
    u64 sum = 0;
    vec_each (sample, &script->samples)
        sum += sample->site == site ? sample->period : 0;
    return sum;
}

/* Ranges of 20 ms, each with waiting within `percent` of the truth, and totals that are exact. */
static void assert_in_place(const struct script *script, u64 percent)
{
    u64 waited = time_within(&script->true_waits, 0, UINT64_MAX), periods = 0;
    vec_each (sample, &script->samples)
        periods += sample->period;
    assert_true(waited > 0);
    assert_int_equal(periods, waited);
    assert_int_equal(time_within(&script->running, 0, UINT64_MAX), script->now - START - waited);
    assert_int_equal(script->totals.running, script->now - START - waited);
    for (u64 from = START; from + RANGE <= script->now; from += 7300 * MICROSECOND + 1) {
        u64 truth = time_within(&script->true_waits, from, from + RANGE);
        u64 margin = truth * percent / 100 + MICROSECOND; /* each interval is rounded down */
        assert_in_range(reported_within(script, from, from + RANGE), truth - MIN(truth, margin),
                        MIN(truth + margin, RANGE));
    }
    assert_in_range(script->most_lateness, 0, WAITS_LATENESS);
}

TEST(short_waits_keep_their_places)
{
    for (u64 one_in = 1; one_in <= 1000; one_in *= 10) {
        struct script script;
        script_init(&script);
        for (u64 i = 1; i <= 500; i++)
            run_then_wait(&script, 10 * MICROSECOND, 2 * MILLISECOND, i % one_in ? 0 : 0x100,
                          false);
        script.now += SECOND;
        script_finish(&script);
        assert_in_place(&script, 0);
        assert_int_equal(reported_within(&script, script.now - SECOND, script.now), 0);
        script_deinit(&script);
    }
}

TEST(waits_of_any_length_keep_their_places)
{
    struct script script;
    u64 seed = 1;
    script_init(&script);
    for (int i = 0; i < 3000; i++) {
        u64 run = 1 + random_below(&seed, MICROSECOND << random_below(&seed, 12));
        u64 wait = 1 + random_below(&seed, MICROSECOND << random_below(&seed, 15));
        run_then_wait(&script, run, wait, random_below(&seed, 4) ? 0 : 0x100,
                      !random_below(&seed, 3));
    }
    script_finish(&script);
    assert_in_place(&script, 10);
    script_deinit(&script);
}

TEST(a_flood_is_merged_into_slices)
{
    struct script script;
    size_t intervals = 0, turns = 0, switches = 40000;
    script_init(&script);
    for (size_t i = 0; i < switches; i++)
        run_then_wait(&script, 7 * MICROSECOND, (i < switches / 2 ? 1 : 9) * MICROSECOND,
                      i % 10000 < 20 ? 0x100 : 0, false);
    script_finish(&script);
    assert_in_place(&script, 10);
    vec_each (sample, &script.samples) {
        intervals += sample->intervals.count;
        vec_each (interval, &sample->intervals) {
            assert_in_range(interval->end - interval->start, interval->time, SLICE_TIME);
            turns += interval->turns;
        }
    }
    assert_int_equal(turns, switches);
    assert_in_range(intervals, 1, 2 * (script.now - START) / SLICE_TIME);
    script_deinit(&script);
}

TEST(missed_waits_are_shared_by_length)
{
    struct script script;
    script_init(&script);
    for (int i = 0; i < 100; i++) {
        run_then_wait(&script, MICROSECOND, 3 * MILLISECOND, i % 10 ? 0 : 0x300, false);
        run_then_wait(&script, MICROSECOND, MILLISECOND, i % 10 ? 0 : 0x100, false);
    }
    script_finish(&script);
    assert_in_range(time_at_site(&script, 0x300), 299 * MILLISECOND, 301 * MILLISECOND);
    assert_int_equal(time_at_site(&script, 0x300) + time_at_site(&script, 0x100),
                     400 * MILLISECOND);
    script_deinit(&script);
}

/* Only the last of 200 naps is caught, and a library may be mapped halfway. */
static void assert_stamps(bool maps_library)
{
    struct script script;
    u64 map_time = 0, latest = 0;
    script_init(&script);
    for (int i = 1; i <= 200; i++) {
        run_then_wait(&script, MICROSECOND, 2 * MILLISECOND, i == 200 ? 0x100 : 0, false);
        if (i == 100 && maps_library)
            machine_apply(
                &script.machine,
                &(struct record){.type = PERF_RECORD_MMAP2,
                                 .misc = PERF_RECORD_MISC_USER,
                                 .time = map_time = script.now,
                                 .pid = PID,
                                 .tid = PID,
                                 .mmap = {.start = 0x100, .size = 0x100, .path = "/library"}});
    }
    script_finish(&script);
    assert_int_equal(time_at_site(&script, 0x100), 400 * MILLISECOND);
    vec_each (sample, &script.samples) {
        assert_int_equal(sample->time, MAX(vec_last(&sample->intervals)->end, map_time));
        assert_in_range(sample->period, 1, 50 * MILLISECOND);
        latest = MAX(latest, sample->time);
    }
    assert_int_equal(latest, script.now);
    script_deinit(&script);
}

TEST(samples_are_stamped_at_their_waits_but_after_their_maps)
{
    assert_stamps(false);
    assert_stamps(true);
}

TEST(waits_that_none_caught_are_handed_over_in_time)
{
    struct script script;
    script_init(&script);
    run_then_wait(&script, MILLISECOND, MILLISECOND, 0, false);
    for (; !script.samples.count && script.now < START + 10 * SECOND; script.now += MILLISECOND)
        add(&script, (struct record){.type = PERF_RECORD_SAMPLE});
    assert_int_equal(script.samples.count, 1);
    assert_int_equal(script.samples.items[0].time, START + 2 * MILLISECOND);
    assert_int_equal(script.samples.items[0].label.kind, CAUSE_TOO_SHORT);
    assert_in_range(script.most_lateness, SECOND, WAITS_LATENESS);
    script_deinit(&script);
}

static void block_and_look(struct script *script, const char *call, u64 first, u64 third)
{
    script->look = (struct record_look){.call = syscall_by_name(call),
                                        .arguments = {first, FUTEX_WAIT, third}};
    leave_cpu(script, false);
    script->now += MILLISECOND;
    waits_work(script->waits);
    script->now += 9 * MILLISECOND;
    take_cpu(script);
}

TEST(a_look_gives_a_typed_cause)
{
    static const struct {
        const char *call;
        u64 first, third;
        enum cause_kind kind;
        i64 object;
    } cases[] = {{"read", 0, 0, CAUSE_DESCRIPTOR, 0},
                 {"recvfrom", 7, 0, CAUSE_DESCRIPTOR, 7},
                 {"openat", 7, 0, CAUSE_DESCRIPTOR, -1},
                 {"futex", 0x5000, 2, CAUSE_FUTEX, 0x5000},
                 {"futex", 0x6000, PID + 1, CAUSE_JOIN, 0x6000},
                 {"wait4", 99, 0, CAUSE_CHILD, 99},
                 {"wait4", (u64)-1, 0, CAUSE_CHILD, -1},
                 {"clock_nanosleep", 0, 0, CAUSE_TIMER, -1},
                 {"select", 0, 0, CAUSE_TIMER, -1},
                 {"select", 4, 0, CAUSE_DESCRIPTOR, -1},
                 {"flock", 3, 0, CAUSE_FILE_LOCK, 3},
                 {"getpid", 0, 0, CAUSE_CALL, -1}};
    struct script script;
    script_init(&script);
    machine_thread(&script.machine, PID, PID + 1);
    array_each (each, cases) {
        block_and_look(&script, each->call, each->first, each->third);
        assert_int_equal(script.samples.count, each - cases + 1);
        const struct seen_sample *sample = vec_last(&script.samples);
        assert_int_equal(sample->cause.kind, each->kind);
        assert_int_equal(sample->cause.has_object ? (i64)sample->cause.object : -1, each->object);
        assert_int_equal(sample->label.kind, each->kind);
        assert_string_equal(sample->label.call->name, each->call);
        assert_int_equal(sample->site, 0x700);
        assert_int_equal(sample->weight, 10 * MILLISECOND);
        assert_int_equal(sample->address,
                         each->first > 0xfff && each->object > 0 ? each->first : 0);
    }
    script_deinit(&script);
}

TEST(a_look_that_comes_too_late_is_not_used)
{
    struct script script;
    script_init(&script);
    script.look.call = syscall_by_name("read");
    leave_cpu(&script, false);
    script.now += 20 * MILLISECOND;
    waits_work(script.waits);
    script.now -= 10 * MILLISECOND; /* the record of its end was still in a ring */
    take_cpu(&script);
    assert_int_equal(script.samples.count, 1);
    assert_int_equal(script.samples.items[0].label.kind, CAUSE_UNKNOWN);
    assert_int_equal(script.samples.items[0].site, 0);
    script_deinit(&script);
}

TEST(time_across_lost_records_is_not_made_up)
{
    struct script script;
    script_init(&script);
    leave_cpu(&script, true);
    script.now += SECOND;
    add(&script, (struct record){.type = RECORD_LOST_SWITCHES});
    take_cpu(&script);
    script.now += SECOND;
    take_cpu(&script); /* with no switch out before it */
    script.now += MILLISECOND;
    script_finish(&script);
    assert_int_equal(script.samples.count, 0);
    assert_int_equal(script.totals.running, MILLISECOND);
    assert_int_equal(script.totals.runnable, 0);
    script_deinit(&script);
}

TEST(threads_count_from_fork_to_exit)
{
    struct script script;
    script_init(&script);
    add(&script, (struct record){.type = PERF_RECORD_FORK, .tid = PID + 1});
    leave_cpu(&script, false);
    script.now += 10 * MILLISECOND;
    add(&script, (struct record){.type = PERF_RECORD_SWITCH, .tid = PID + 1});
    script.now += 20 * MILLISECOND;
    add(&script, (struct record){.type = PERF_RECORD_EXIT, .tid = PID + 1});
    script.now += 40 * MILLISECOND;
    script_finish(&script);
    assert_int_equal(script.totals.runnable, 10 * MILLISECOND);
    assert_int_equal(script.totals.running, 20 * MILLISECOND);
    assert_int_equal(script.totals.all_blocked, 40 * MILLISECOND);
    assert_int_equal(time_at_site(&script, 0), 80 * MILLISECOND);
    script_deinit(&script);
}

TEST(an_exec_by_another_thread_ends_that_one)
{
    struct script script;
    script_init(&script);
    waits_add_thread(script.waits, PID, PID + 1, STATE_RUNNING, START);
    add(&script, (struct record){.type = PERF_RECORD_EXIT});
    script.now += MILLISECOND;
    add(&script, (struct record){.type = PERF_RECORD_COMM, .misc = PERF_RECORD_MISC_COMM_EXEC});
    script.now += SECOND;
    script_finish(&script);
    assert_int_equal(script.totals.running, SECOND + MILLISECOND);
    script_deinit(&script);
}

static void poll_thread(struct script *script, enum run_state state, u64 ran, u64 site)
{
    struct sample stack = stack_at(script, site);
    add(script, (struct record){.type = RECORD_LOOK,
                                .look = {.state = state,
                                         .read_time = script->now,
                                         .is_first = script->now == START,
                                         .ran = ran,
                                         .stack = site ? &stack : NULL,
                                         .call = syscall_by_name("read")}});
}

/* It runs for 9 ms and sleeps for 14, and is looked at every 4. */
TEST(looks_alone_keep_waits_in_place)
{
    struct script script;
    u64 ran = 0;
    bool is_in_wait = false;
    script_init(&script);
    poll_thread(&script, STATE_RUNNING, 0, 0);
    for (u64 ms = 1; ms <= UINT64_C(23) * 40; ms++) {
        bool sleeps = (ms - 1) % 23 >= 9;
        if (sleeps)
            pass_waiting(&script, MILLISECOND);
        else
            script.now += MILLISECOND;
        ran += sleeps ? 0 : MILLISECOND;
        if (ms % 4)
            continue;
        poll_thread(&script, sleeps ? STATE_BLOCKED : STATE_RUNNING, ran,
                    sleeps && !is_in_wait ? 0x100 : 0);
        is_in_wait = sleeps;
    }
    script_finish(&script);
    assert_in_place(&script, 0);
    assert_int_equal(script.samples.count, 40);
    assert_int_equal(time_at_site(&script, 0x100), 40 * MILLISECOND * 14);
    script_deinit(&script);
}

TEST(a_first_look_starts_the_totals_afresh)
{
    struct script script;
    script_init(&script);
    poll_thread(&script, STATE_RUNNING, SECOND, 0);
    script.now += MILLISECOND;
    add(&script, (struct record){
                     .type = RECORD_LOOK,
                     .look = {.state = STATE_RUNNING, .read_time = script.now, .is_first = true}});
    script.now += 4 * MILLISECOND;
    poll_thread(&script, STATE_RUNNING, 4 * MILLISECOND, 0);
    script_finish(&script);
    assert_int_equal(script.totals.running, 4 * MILLISECOND);
    assert_int_equal(script.samples.count, 0);
    script_deinit(&script);
}

TEST(totals_that_jump_never_overfill_a_span)
{
    struct script script;
    script_init(&script);
    for (u64 ms = 0; ms <= 100; ms += 4, script.now += 4 * MILLISECOND)
        poll_thread(&script, STATE_RUNNING, ms / 10 * 10 * MILLISECOND, 0);
    script_finish(&script);
    vec_each (interval, &script.running)
        assert_in_range(interval->time, 1, interval->end - interval->start);
    assert_in_range(script.totals.running, 90 * MILLISECOND, 100 * MILLISECOND);
    assert_int_equal(script.totals.running + time_at_site(&script, 0), 100 * MILLISECOND);
    script_deinit(&script);
}

RUN_TESTS(CASE(short_waits_keep_their_places), CASE(waits_of_any_length_keep_their_places),
          CASE(a_flood_is_merged_into_slices), CASE(missed_waits_are_shared_by_length),
          CASE(samples_are_stamped_at_their_waits_but_after_their_maps),
          CASE(waits_that_none_caught_are_handed_over_in_time), CASE(a_look_gives_a_typed_cause),
          CASE(a_look_that_comes_too_late_is_not_used),
          CASE(time_across_lost_records_is_not_made_up), CASE(threads_count_from_fork_to_exit),
          CASE(an_exec_by_another_thread_ends_that_one), CASE(looks_alone_keep_waits_in_place),
          CASE(a_first_look_starts_the_totals_afresh), CASE(totals_that_jump_never_overfill_a_span))
