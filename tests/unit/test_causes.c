#include <math.h>

#include "analysis/causes/culprit.h"
#include "analysis/causes/queues.h"
#include "analysis/causes/saving.h"
#include "capture/perf/pace.h"
#include "capture/wakers/sockets.h"
#include "event/parse.h"
#include "pipeline/live/slice.h"
#include "pipeline/live/wait_clues.h"
#include "unit.h"

/* Times are in microseconds from here. A thread's process is its id, rounded down to tens. */
#define ORIGIN SECOND
#define MAIN 10
#define LOCK 0x5000

struct story {
    struct evlist events;
    struct history history;
    struct wakers wakers;
    struct critical_path path;
};

static u64 at(u64 time)
{
    return ORIGIN + time * MICROSECOND;
}

static struct record record_of(u32 type, i32 tid, u64 time)
{
    return (struct record){.type = type, .pid = tid / 10 * 10, .tid = tid, .time = at(time)};
}

static void begin(struct story *story)
{
    *story = (struct story){0};
    assert_succeeds(evlist_parse(&story->events, "cpu-clock"));
    evlist_add(&story->events, &(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = 10},
               WAITING_EVENT);
}

static void starts(struct story *story, i32 tid, u64 time, i32 creator)
{
    struct record fork = record_of(PERF_RECORD_FORK, tid, time);
    fork.task = (struct record_task){creator / 10 * 10, creator};
    history_add_record(&story->history, &fork);
}

static void exits(struct story *story, i32 tid, u64 time)
{
    struct record exit = record_of(PERF_RECORD_EXIT, tid, time);
    history_add_record(&story->history, &exit);
}

static void runs_partly(struct story *story, i32 tid, u64 from, u64 to, u64 time)
{
    struct record record = record_of(RECORD_INTERVALS, tid, to);
    struct interval interval = {
        .start = at(from), .end = at(to), .time = time * MICROSECOND, .turns = 1};
    record.intervals = (struct interval_list){.items = &interval, .count = 1};
    history_add_record(&story->history, &record);
}

static void runs(struct story *story, i32 tid, u64 from, u64 to)
{
    runs_partly(story, tid, from, to, to - from);
}

struct told_wait {
    enum cause_kind kind;
    struct ending ending;
    u64 address;
    u64 time; /* 0 for all of its span */
};

static void waits(struct story *story, i32 tid, u64 from, u64 to, struct told_wait told)
{
    struct record record = record_of(PERF_RECORD_SAMPLE, tid, to);
    struct interval interval = {.start = at(from),
                                .end = at(to),
                                .time = (told.time ? told.time : to - from) * MICROSECOND,
                                .ending = told.ending};
    struct interval_list list = {.items = &interval, .count = 1};
    const char *call = told.kind == CAUSE_TIMER ? "clock_nanosleep" : "futex";
    record.event = 1;
    record.sample = (struct sample){
        .ip = wait_label_address((struct wait_label){
            .state = STATE_BLOCKED, .kind = told.kind, .call = syscall_by_name(call)}),
        .period = interval.time,
        .address = told.address,
        .intervals = &list};
    history_add_sample(&story->history, &story->events, &record);
}

static struct told_wait woken_by(i32 tid)
{
    return (struct told_wait){.kind = CAUSE_FUTEX, .ending = {ENDING_WOKEN, tid}};
}

static struct told_wait unexplained(enum cause_kind kind)
{
    return (struct told_wait){.kind = kind, .ending = UNKNOWN_ENDING};
}

static void find_path(struct story *story)
{
    history_finish(&story->history, 0, false);
    wakers_init(&story->wakers, &story->history);
    critical_path_find(&story->path, &story->wakers, 0, NULL);
}

static long charged_in(const struct story *story, const charge_list *charges, i32 tid)
{
    double time = 0;
    vec_each (charge, charges)
        time += !tid || story->history.lives.items[charge->life].key == tid ? charge->time : 0;
    return lround(time / MICROSECOND);
}

static long on_path(const struct story *story, i32 tid)
{
    return charged_in(story, &story->path.charges, tid);
}

static long saving_without(const struct story *story, i32 tid)
{
    const struct history *history = &story->history;
    AUTO_FREE double *by_sample = xzalloc(history->samples.count + 1, sizeof(double));
    AUTO_FREE bool *is_lock = xzalloc(history->samples.count + 1, sizeof(bool));
    AUTO_FREE bool *by_life = xzalloc(history->lives.count, sizeof(bool));
    by_life[history_find_life(history, tid)] = true;
    return lround(saving_estimate(&story->wakers, &story->path,
                                  &(struct removal){by_sample, by_life, is_lock}) /
                  MICROSECOND);
}

static void end(struct story *story)
{
    critical_path_deinit(&story->path);
    wakers_deinit(&story->wakers);
    history_deinit(&story->history);
    evlist_deinit(&story->events);
}

/* The first thread starts 11 and 12 at 1,000, waits until 9,000, and ends at 10,000. */
static void begin_with_two_helpers(struct story *story, struct told_wait wait)
{
    begin(story);
    runs(story, MAIN, 0, 1000);
    starts(story, 11, 1000, MAIN);
    starts(story, 12, 1000, MAIN);
    waits(story, MAIN, 1000, 9000, wait);
    runs(story, MAIN, 9000, 10000);
    exits(story, MAIN, 10000);
}

TEST(the_path_crosses_to_the_waker_and_back_to_its_creator)
{
    struct story story;
    begin_with_two_helpers(&story, woken_by(11));
    runs(&story, 11, 1000, 8950);
    runs(&story, 12, 1000, 10000);
    find_path(&story);
    assert_int_equal(on_path(&story, 11), 7950);
    assert_int_equal(on_path(&story, 12), 0);
    assert_int_equal(on_path(&story, MAIN), 2050); /* with the delay of its wake-up */
    assert_true(story.path.has_end && !story.path.inferred && !story.path.unknown);
    end(&story);
}

TEST(a_thread_that_stops_just_then_is_the_likelier_waker)
{
    struct story story;
    begin_with_two_helpers(&story, unexplained(CAUSE_FUTEX));
    runs(&story, 11, 1000, 8950);
    exits(&story, 11, 8950);
    runs(&story, 12, 1000, 10000);
    find_path(&story);
    assert_int_equal(on_path(&story, 11), 7950);
    assert_true(story.path.inferred > 0 && !story.path.divided);
    end(&story);
}

TEST(equal_candidates_share_the_wait)
{
    struct story story;
    begin_with_two_helpers(&story, unexplained(CAUSE_FUTEX));
    runs(&story, 11, 1000, 10000);
    runs(&story, 12, 1000, 10000);
    find_path(&story);
    assert_int_equal(on_path(&story, 11), 4000);
    assert_int_equal(on_path(&story, 12), 4000);
    assert_int_equal(on_path(&story, MAIN), 2000);
    assert_true(story.path.divided > 0);
    end(&story);
}

TEST(a_busy_thread_is_not_blamed_for_a_timer_or_for_the_outside)
{
    const struct told_wait kinds[] = {{CAUSE_FUTEX, {ENDING_TIMEOUT, NO_THREAD}, 0, 0},
                                      {CAUSE_DESCRIPTOR, {ENDING_OUTSIDE, NO_THREAD}, 0, 0},
                                      {CAUSE_DESCRIPTOR, {ENDING_INTERRUPT, 12}, 0, 0},
                                      unexplained(CAUSE_DESCRIPTOR),
                                      unexplained(CAUSE_TIMER),
                                      unexplained(CAUSE_PAGE_FAULT)};
    array_each (kind, kinds) {
        struct story story;
        begin_with_two_helpers(&story, *kind);
        runs(&story, 12, 1000, 10000);
        find_path(&story);
        assert_int_equal(on_path(&story, MAIN), 10000);
        end(&story);
    }
}

TEST(a_clue_picks_among_busy_threads)
{
    struct story story;
    begin_with_two_helpers(&story, (struct told_wait){CAUSE_FUTEX, {ENDING_HOLDER, 12}, LOCK, 0});
    runs(&story, 11, 1000, 10000);
    runs(&story, 12, 1000, 10000);
    find_path(&story);
    assert_int_equal(on_path(&story, 12), 8000);
    end(&story);

    begin_with_two_helpers(&story, (struct told_wait){CAUSE_DESCRIPTOR, {ENDING_PEER, 20}, 0, 0});
    starts(&story, 20, 1000, MAIN);
    runs(&story, 11, 1000, 10000);
    runs(&story, 20, 1000, 10000);
    find_path(&story);
    assert_int_equal(on_path(&story, 20), 8000);
    end(&story);
}

/* Thread 11 sleeps until `wakes`, runs for a moment and exits. */
static void begin_with_sleeper(struct story *story, u64 wakes)
{
    begin(story);
    starts(story, 11, 1, MAIN);
    waits(story, 11, 1, wakes,
          (struct told_wait){.kind = CAUSE_TIMER, .ending.kind = ENDING_TIMEOUT});
    runs(story, 11, wakes, wakes + 100);
    exits(story, 11, wakes + 100);
}

/* Returns the sleeper's time on the path. */
static long end_with_sleeper(struct story *story)
{
    find_path(story);
    long time = on_path(story, 11);
    end(story);
    return time;
}

static long on_path_of_late_sleeper(enum language language)
{
    struct story story;
    begin_with_sleeper(&story, 9900);
    runs(&story, MAIN, 0, 10000);
    exits(&story, MAIN, 10000);
    struct life *first = table_find(&story.history.lives, (i32){MAIN});
    first->language = language;
    first->runs_scripts = language != LANGUAGE_NONE;
    return end_with_sleeper(&story);
}

TEST(a_timer_of_a_runtime_does_not_end_the_program)
{
    assert_int_equal(on_path_of_late_sleeper(LANGUAGE_NONE), 9999);
    assert_int_equal(on_path_of_late_sleeper(LANGUAGE_JAVA), 0);
    assert_int_equal(on_path_of_late_sleeper(LANGUAGE_RUBY), 0);
}

static long on_path_of_last_holder(bool runs_scripts)
{
    struct story story;
    begin_with_sleeper(&story, 9800);
    runs(&story, MAIN, 0, 9000);
    waits(&story, MAIN, 9000, 9900,
          (struct told_wait){CAUSE_FUTEX, UNKNOWN_ENDING, INTERPRETER_LOCK_ADDRESS, 0});
    runs(&story, MAIN, 9900, 10000);
    exits(&story, MAIN, 10000);
    story.history.lives.items[history_find_life(&story.history, 11)].runs_scripts = runs_scripts;
    return end_with_sleeper(&story);
}

TEST(a_holder_that_runs_no_script_has_only_the_wait_for_the_interpreter)
{
    assert_int_equal(on_path_of_last_holder(true), 9899);
    assert_int_equal(on_path_of_last_holder(false), 900);
}

TEST(a_join_is_of_the_thread_that_was_started_and_not_of_its_helper)
{
    struct story story;
    begin(&story);
    starts(&story, 11, 100, MAIN);
    starts(&story, 12, 200, 11);
    runs(&story, MAIN, 0, 100);
    waits(&story, MAIN, 100, 9900, unexplained(CAUSE_JOIN));
    runs(&story, MAIN, 9900, 10000);
    exits(&story, MAIN, 10000);
    runs(&story, 11, 100, 9700);
    exits(&story, 11, 9700);
    waits(&story, 12, 200, 9700, unexplained(CAUSE_TIMER));
    runs(&story, 12, 9700, 9800);
    exits(&story, 12, 9800);
    find_path(&story);
    assert_int_equal(on_path(&story, 11), 9600);
    assert_int_equal(on_path(&story, 12), 0);
    end(&story);
}

TEST(a_thread_that_is_stopped_and_joined_has_only_that_moment)
{
    struct story story;
    begin(&story);
    starts(&story, 11, 1, MAIN);
    runs(&story, MAIN, 0, 9700);
    waits(&story, MAIN, 9700, 9900, unexplained(CAUSE_JOIN));
    runs(&story, MAIN, 9900, 10000);
    exits(&story, MAIN, 10000);
    runs(&story, 11, 1, 9900);
    exits(&story, 11, 9900);
    find_path(&story);
    assert_int_equal(on_path(&story, 11), 200);
    assert_int_equal(on_path(&story, MAIN), 9800);
    end(&story);
}

TEST(the_saving_ends_where_another_thread_would_be_last)
{
    const struct {
        u64 other_ends;
        long saving;
    } cases[] = {{1001, 7950}, {6000, 4000}, {9990, 7950} /* it was told to stop */};
    array_each (each, cases) {
        struct story story;
        begin_with_two_helpers(&story, woken_by(11));
        runs(&story, 11, 1000, 8950);
        exits(&story, 11, 8950);
        runs(&story, 12, 1000, each->other_ends);
        exits(&story, 12, each->other_ends);
        find_path(&story);
        assert_int_equal(saving_without(&story, 11), each->saving);
        assert_int_equal(saving_without(&story, 12), 0);
        end(&story);
    }
}

TEST(threads_that_take_turns_are_all_on_the_path)
{
    struct story story;
    begin(&story);
    for (u64 from = 0; from < 10000; from += 500) {
        for (i32 i = 0; i < 4; i++) {
            struct told_wait wait = woken_by(MAIN + (i + 3) % 4);
            u64 ran = 50 * (u64)(i + 1);
            wait.time = 500 - ran;
            runs_partly(&story, MAIN + i, from, from + 500, ran);
            waits(&story, MAIN + i, from, from + 500, wait);
        }
    }
    for (i32 i = 0; i < 4; i++)
        exits(&story, MAIN + i, 10000);
    find_path(&story);
    for (i32 i = 0; i < 4; i++)
        assert_int_equal(on_path(&story, MAIN + i), 1000 * (i + 1));
    end(&story);
}

TEST(each_holder_is_charged_for_the_queue_behind_it)
{
    struct story story;
    begin(&story);
    runs(&story, MAIN, 0, 5000);
    waits(&story, 11, 1000, 5000, (struct told_wait){CAUSE_FUTEX, {ENDING_WOKEN, MAIN}, LOCK, 0});
    runs(&story, 11, 5000, 6000);
    waits(&story, 12, 2000, 6000, (struct told_wait){CAUSE_FUTEX, {ENDING_WOKEN, 11}, LOCK, 0});
    runs(&story, 12, 6000, 7000);
    find_path(&story);
    queued_waits queue = {0};
    charge_list charges = {0};
    struct walk walk;
    vec_each (ref, &story.wakers.waits)
        vec_push(&queue, (struct queued_wait){LOCK, *ref});
    walk_init(&walk, &story.wakers);
    queues_walk(&walk, &queue);
    walk_take_charges(&walk, &charges);
    assert_int_equal(charged_in(&story, &charges, MAIN), 4000 + 3000);
    assert_int_equal(charged_in(&story, &charges, 11), 1000);
    assert_false(story.path.has_end);
    walk_deinit(&walk);
    vec_deinit(&queue);
    vec_deinit(&charges);
    end(&story);
}

static void live_at_random(struct story *story, i32 tid, u64 *seed)
{
    u64 time = tid == MAIN ? 0 : random_below(seed, 3000);
    if (tid != MAIN)
        starts(story, tid, time, MAIN + (i32)random_below(seed, 6));
    for (u64 span; time < 10000; time += span) {
        struct told_wait wait = {
            random_below(seed, CAUSE_KIND_COUNT),
            {random_below(seed, ENDING_KIND_COUNT), MAIN + (i32)random_below(seed, 7)},
            random_below(seed, 2) * LOCK,
            0};
        u64 choice = random_below(seed, 10);
        span = MIN(2 + random_below(seed, 900), 10000 - time);
        wait.time = choice < 2 ? span / 2 : 0;
        if (choice < 6)
            waits(story, tid, time, time + span, wait);
        if (choice < 9 && (choice >= 6 || wait.time))
            runs_partly(story, tid, time, time + span, span - wait.time);
    }
    exits(story, tid, 10000);
}

TEST(any_path_adds_up_to_the_wall_time)
{
    for (u64 round = 0, seed = 1; round < 300; round++) {
        struct story story;
        begin(&story);
        for (i32 tid = MAIN; tid < MAIN + 6; tid++)
            live_at_random(&story, tid, &seed);
        find_path(&story);
        assert_float_equal((double)on_path(&story, 0) + story.path.unknown / MICROSECOND,
                           (double)(story.path.end - story.path.start) / MICROSECOND, 1);
        end(&story);
    }
}

TEST(clues_settle_how_a_wait_ended)
{
    struct interval wait = {.start = at(0), .end = at(5000), .time = 5 * MILLISECOND, .turns = 1};
    struct wait_clues clues = {.ending = {ENDING_PEER, 20}, .timeout = 6 * MILLISECOND};
    assert_int_equal(wait_clues_ending(&clues, &wait).kind, ENDING_PEER);
    wait.ending = (struct ending){ENDING_INTERRUPT, 21};
    assert_int_equal(wait_clues_ending(&clues, &wait).kind, ENDING_WOKEN);
    clues.ending.kind = ENDING_OUTSIDE;
    assert_int_equal(wait_clues_ending(&clues, &wait).kind, ENDING_OUTSIDE);
    clues.timeout = 5 * MILLISECOND;
    assert_int_equal(wait_clues_ending(&clues, &wait).kind, ENDING_TIMEOUT);
    clues.read_time = clues.timeout_read_time = at(5001);
    wait_clues_settle(&clues, wait.end);
    assert_int_equal(wait_clues_ending(&clues, &wait).kind, ENDING_INTERRUPT);
}

TEST(the_ends_of_a_connection_find_each_other)
{
    char text[] =
        "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid\n"
        "   0: 0100007F:C000 0100007F:1F90 01 00000000:00000000 00:00000000 00000000 0 0 11 1\n"
        "   1: 0200000A:C001 0300000A:01BB 01 00000000:00000000 00:00000000 00000000 0 0 12 1\n"
        "   0: 00000000000000000000000000000000:1F90 00000000000000000000000000000000:0000 0A "
        "00000000:00000000 00:00000000 00000000 0 0 13 1\n"
        "   1: 0000000000000000FFFF00000100007F:1F90 0000000000000000FFFF00000100007F:C000 01 "
        "00000000:00000000 00:00000000 00000000 0 0 14 1\n";
    const struct socket_ends expected[] = {{11, 14, MEDIUM_OUTBOUND_SOCKET, false},
                                           {12, 0, MEDIUM_OUTBOUND_SOCKET, true},
                                           {13, 0, MEDIUM_SERVED_SOCKET, false},
                                           {14, 11, MEDIUM_SERVED_SOCKET, false}};
    socket_table table = {0};
    sockets_parse_tcp(&table, text);
    assert_int_equal(table.count, ARRAY_SIZE(expected));
    array_each (each, expected) {
        const struct socket_ends *found = table_get(&table, each->key);
        assert_int_equal(found->peer, each->peer);
        assert_int_equal(found->medium, each->medium);
        assert_int_equal(found->is_remote, each->is_remote);
    }
    table_deinit(&table);
}

TEST(a_command_keeps_the_words_that_tell_it_apart)
{
    const char *const commands[] = {
        "/usr/lib/gcc/cc1 -quiet -I include -imultiarch x86_64-linux-gnu src/slow.c -dumpbase "
        "slow.c -dumpbase-ext .c -O2 -o /tmp/ccA1.s",
        "/usr/lib/gcc/cc1 -quiet -I include -imultiarch x86_64-linux-gnu src/quick.c -dumpbase "
        "quick.c -dumpbase-ext .c -O2 -o /tmp/ccB2.s",
        "/bin/sleep 3"};
    for (size_t count = 0; count <= ARRAY_SIZE(commands); count++) {
        AUTO_FREE char *brief = command_in_brief(commands[0], commands, count);
        assert_string_equal(brief, "cc1 ... src/slow.c");
    }
    AUTO_FREE char *whole = command_in_brief(commands[2], commands, ARRAY_SIZE(commands));
    assert_string_equal(whole, "sleep 3");
}

TEST(a_flood_makes_slices_and_ticks_longer_until_it_ends)
{
    struct coarseness coarseness = {0};
    u64 length = SLICE_TIME, now = 0;
    for (int i = 0; i < 20; i++) {
        length = slice_next_length(length, 100000, SECOND);
        coarseness_update(&coarseness, 100000, now += SECOND);
    }
    assert_int_equal(length, LONGEST_SLICE_TIME);
    assert_int_equal(coarseness_tick(&coarseness), 16 * MILLISECOND);
    for (int i = 0; i < 20; i++) {
        length = slice_next_length(length, 1000, SECOND);
        coarseness_update(&coarseness, 1000, now += SECOND);
    }
    assert_int_equal(length, SLICE_TIME);
    assert_int_equal(coarseness_tick(&coarseness), SWITCH_TICK);
}

RUN_TESTS(CASE(the_path_crosses_to_the_waker_and_back_to_its_creator),
          CASE(a_thread_that_stops_just_then_is_the_likelier_waker),
          CASE(equal_candidates_share_the_wait),
          CASE(a_busy_thread_is_not_blamed_for_a_timer_or_for_the_outside),
          CASE(a_clue_picks_among_busy_threads),
          CASE(a_timer_of_a_runtime_does_not_end_the_program),
          CASE(a_holder_that_runs_no_script_has_only_the_wait_for_the_interpreter),
          CASE(a_join_is_of_the_thread_that_was_started_and_not_of_its_helper),
          CASE(a_thread_that_is_stopped_and_joined_has_only_that_moment),
          CASE(the_saving_ends_where_another_thread_would_be_last),
          CASE(threads_that_take_turns_are_all_on_the_path),
          CASE(each_holder_is_charged_for_the_queue_behind_it),
          CASE(any_path_adds_up_to_the_wall_time), CASE(clues_settle_how_a_wait_ended),
          CASE(the_ends_of_a_connection_find_each_other),
          CASE(a_command_keeps_the_words_that_tell_it_apart),
          CASE(a_flood_makes_slices_and_ticks_longer_until_it_ends))
