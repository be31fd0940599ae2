#include "capture/sampling.h"
#include "formats/books_io.h"
#include "machine/books/ledger.h"
#include "unit.h"

#define MS MILLISECOND

/* A second of CPU time, all of it sampled on a clock. */
static struct balance_facts whole_second(void)
{
    return (struct balance_facts){.counts_time = true,
                                  .account = {SECOND, SECOND, 0, 0},
                                  .samples = 1000,
                                  .periods = SECOND,
                                  .most_in_tails = 2 * MS,
                                  .target = {SECOND, 0, true}};
}

static struct books books_of(struct balance_facts facts)
{
    struct books books = {.period = MS};
    balance(&facts, &books);
    return books;
}

static void assert_only_gap(struct balance_facts facts, enum gap_cause only, u64 time)
{
    struct books books = books_of(facts);
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        assert_int_equal(balance_warns(&books, cause), cause == only && time);
    assert_int_equal(books.unsampled[only], time);
}

TEST(stolen_time_is_no_gap)
{
    struct balance_facts facts = whole_second();
    facts.account = (struct event_account){2 * SECOND, 2 * SECOND, 0, 0};
    assert_only_gap(facts, GAP_UNKNOWN, 0);
}

TEST(each_cause_takes_what_there_is_evidence_for)
{
    struct balance_facts half = whole_second(), facts;
    half.samples = 500;
    half.periods = 500 * MS;
    half.most_in_tails = 0;
    assert_only_gap(half, GAP_UNKNOWN, 500 * MS);
    facts = half, facts.lost = 500;
    assert_only_gap(facts, GAP_LOST, 500 * MS);
    facts = half, facts.throttled_time = 600 * MS;
    assert_only_gap(facts, GAP_THROTTLED, 500 * MS);
    facts = half, facts.most_in_tails = SECOND;
    assert_only_gap(facts, GAP_SHORT_THREADS, 500 * MS);
    facts = half, facts.kernel = KERNEL_REFUSED;
    assert_only_gap(facts, GAP_KERNEL, 500 * MS);
    facts.target.user = MS;
    assert_only_gap(facts, GAP_KERNEL, 500 * MS);
    facts.kernel = KERNEL_UNWANTED;
    assert_only_gap(facts, GAP_KERNEL, 0);
    facts = half, facts.account = (struct event_account){500 * MS, 500 * MS, 0, 0};
    assert_only_gap(facts, GAP_OUTSIDE, 500 * MS);
    facts.has_privileged = true;
    assert_only_gap(facts, GAP_PRIVILEGED, 500 * MS);
    facts.target.is_whole = false;
    assert_only_gap(facts, GAP_PRIVILEGED, 0);
}

TEST(cycles_become_time_at_the_counters_own_rate)
{
    struct balance_facts facts = whole_second();
    facts.counts_time = false;
    facts.account = (struct event_account){1500 * MS, 500 * MS, 500 * MS, 0};
    facts.periods = 1500 * MS;
    assert_only_gap(facts, GAP_NO_COUNTER, 500 * MS);
    facts.account = (struct event_account){3000 * MS, SECOND, 0, 0};
    facts.most_in_tails = SECOND;
    assert_only_gap(facts, GAP_SHORT_THREADS, 500 * MS);
    facts.periods = 3000 * MS;
    facts.kernel = KERNEL_REFUSED;
    facts.target = (struct target_time){700 * MS, 300 * MS, true};
    assert_only_gap(facts, GAP_KERNEL, 300 * MS);
}

TEST(the_books_always_add_up)
{
    u64 seed = 1;
    for (int i = 0; i < 10000; i++) {
        u64 n[10];
        array_each (number, n)
            *number = random_below(&seed, 3) ? random_below(&seed, SECOND) : 0;
        struct balance_facts facts = {.counts_time = i & 1,
                                      .kernel = i & 2 ? KERNEL_REFUSED : KERNEL_SAMPLED,
                                      .account = {n[0], n[1], n[2], 0},
                                      .samples = n[3] / MS,
                                      .periods = n[3],
                                      .lost = n[4] / MS,
                                      .throttled_time = n[5],
                                      .most_in_tails = n[6],
                                      .surplus = n[9],
                                      .has_privileged = i & 4,
                                      .target = {n[7], n[8], true}};
        struct books books = books_of(facts);
        u64 sum = books.sampled_time;
        array_each (time, books.unsampled)
            sum += *time;
        assert_int_equal(sum, books.cpu_time);
        assert_in_range(sum, n[7] + n[8], MAX(n[7] + n[8], MAX(n[1], n[3]) + n[2] + n[7] + n[8]));
    }
}

static void live(struct ledger *ledger, i32 tid, u64 ran, u64 sampled)
{
    struct interval running = {.time = ran};
    ledger_add(ledger, &(struct record){.type = PERF_RECORD_FORK, .time = 1, .pid = 1, .tid = tid});
    ledger_add(ledger,
               &(struct record){
                   .type = PERF_RECORD_SAMPLE, .pid = 1, .tid = tid, .sample.period = sampled});
    ledger_add(ledger, &(struct record){.type = RECORD_INTERVALS,
                                        .pid = 1,
                                        .tid = tid,
                                        .intervals = {.items = &running, .count = 1}});
}

TEST(a_gap_goes_to_the_threads_that_have_it_and_survives_the_file)
{
    struct machine machine = {0};
    struct books books = {0}, read = {0};
    AUTO_BUFFER bytes = {0};
    struct ledger *ledger =
        ledger_create(&(struct ledger_setup){&machine, 1, true, KERNEL_SAMPLED, true, MS, 256}, 1);
    live(ledger, 2, 300 * MS, 300 * MS);
    live(ledger, 3, 200 * MS, 50 * MS);
    live(ledger, 4, 0, 100 * MS);
    ledger_add_unknown(ledger, 1, 4, 400 * MS);
    assert_false(ledger_can_close(ledger));
    ledger_add_account(ledger, &(struct event_account){600 * MS, 600 * MS, 0, 0},
                       &(struct tally){0});
    ledger_close(ledger, &(struct target_time){0}, SECOND, &books);
    books_write(&bytes, &books);
    struct cursor cursor = cursor_over(bytes.items, bytes.count, false);
    assert_true(books_read(&cursor, &read));
    assert_int_equal(read.gaps.count, 2);
    const struct gap *tail = read.gaps.items, *unknown = tail + 1;
    assert_true(tail->cause == GAP_SHORT_THREADS && tail->tid == 3 && tail->time == 150 * MS);
    assert_true(unknown->cause == GAP_STATE && unknown->tid == 4 && unknown->time == 300 * MS);
    books_deinit(&books);

    live(ledger, 2, 100 * MS, 100 * MS);
    ledger_add_account(ledger, &(struct event_account){700 * MS, 700 * MS, 0, 0},
                       &(struct tally){0});
    ledger_close(ledger, &(struct target_time){0}, 2 * SECOND, &books);
    assert_true(books.cpu_time == 100 * MS && !books.gaps.count);
    books_deinit(&books);
    books_deinit(&read);
    ledger_destroy(ledger);
}

/* A ledger without switch records, at a period of 10 ms on one CPU. */
struct plain {
    struct machine machine;
    struct ledger *ledger;
    struct books sum; /* of its windows */
};

static struct plain *plain_create(void)
{
    struct plain *plain = xzalloc(1, sizeof(*plain));
    plain->ledger = ledger_create(
        &(struct ledger_setup){&plain->machine, 1, true, KERNEL_SAMPLED, false, 10 * MS, 1}, 1);
    return plain;
}

static void plain_destroy(struct plain *plain)
{
    books_deinit(&plain->sum);
    ledger_destroy(plain->ledger);
    machine_deinit(&plain->machine);
    free(plain);
}

static void tell(struct plain *plain, struct record record)
{
    ledger_add(plain->ledger, &record);
    machine_apply(&plain->machine, &record);
}

static void name_thread(struct plain *plain, i32 tid, const char *name)
{
    tell(plain, (struct record){.type = PERF_RECORD_COMM, .pid = 1, .tid = tid, .comm = name});
}

static void add_life(struct plain *plain, i32 tid, const char *name, u64 life)
{
    struct record record = {.type = PERF_RECORD_FORK, .time = 1, .pid = 1, .tid = tid};
    record.task.parent_pid = record.task.parent_tid = 1;
    tell(plain, record);
    name_thread(plain, tid, name);
    record.type = PERF_RECORD_EXIT;
    record.time += life;
    tell(plain, record);
}

static void add_samples(struct plain *plain, u64 count)
{
    while (count--)
        ledger_add(plain->ledger,
                   &(struct record){
                       .type = PERF_RECORD_SAMPLE, .pid = 1, .tid = 1, .sample.period = 10 * MS});
}

/* Adds to the sum, as the reader of an agent's windows does. */
static void close_window(struct plain *plain, u64 ran, u64 unripe, u64 time)
{
    struct books books = {0};
    ledger_add_account(plain->ledger, &(struct event_account){ran, ran, 0, unripe},
                       &(struct tally){0});
    ledger_close(plain->ledger, &(struct target_time){0}, time, &books);
    books_add(&plain->sum, &books);
    books_deinit(&books);
}

static u64 time_of(const struct books *books, const char *comm)
{
    u64 sum = 0;
    vec_each (gap, &books->gaps)
        sum += strcmp(gap->comm, comm) == 0 ? gap->time : 0;
    return sum;
}

TEST(gaps_too_small_for_a_window_add_up_to_a_row)
{
    struct plain *plain = plain_create();
    for (i32 window = 1; window <= 20; window++) {
        add_life(plain, 1 + window, "mayfly", 5 * MS);
        close_window(plain, 5 * MS * (u64)window, 0, SECOND * (u64)window);
        assert_int_equal(balance_has_row(&plain->sum, GAP_SHORT_THREADS), window >= 10);
    }
    assert_int_equal(time_of(&plain->sum, "mayfly"), 100 * MS);
    plain_destroy(plain);
}

TEST(a_period_that_spans_windows_is_a_gap_only_once)
{
    struct plain *plain = plain_create();
    for (u64 window = 1; window <= 100; window++) {
        add_samples(plain, 13 * window / 10 - 13 * (window - 1) / 10);
        close_window(plain, 13 * MS * window, 0, SECOND * window);
    }
    assert_int_equal(plain->sum.unsampled[GAP_SHORT_THREADS], 9 * MS);
    plain_destroy(plain);
}

TEST(a_thread_that_may_have_done_nothing_is_not_blamed)
{
    struct plain *plain = plain_create();
    add_life(plain, 2, "mayfly", 4 * MS);
    add_life(plain, 3, "idle", SECOND);
    add_life(plain, 4, "worker", SECOND);
    close_window(plain, 13 * MS, 0, 2 * SECOND);
    assert_int_equal(time_of(&plain->sum, "mayfly"), 4 * MS);
    assert_int_equal(time_of(&plain->sum, ""), 9 * MS);
    assert_int_equal(plain->sum.gaps.count, 2);
    plain_destroy(plain);
}

TEST(threads_that_no_record_tells_of_have_what_their_events_counted)
{
    const char *const names[] = {"app", "worker"};
    array_each (name, names) {
        struct plain *plain = plain_create();
        name_thread(plain, 1, "app");
        name_thread(plain, 2, *name);
        add_samples(plain, 10);
        close_window(plain, 905 * MS, 800 * MS, SECOND);
        assert_int_equal(plain->sum.unsampled[GAP_SHORT_THREADS], 805 * MS);
        assert_int_equal(time_of(&plain->sum, "app"), (name == names ? 805 : 5) * MS);
        plain_destroy(plain);
    }
}

TEST(a_rate_is_moved_by_under_a_percent_and_a_period_not_at_all)
{
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .freq = 1, .sample_freq = 4000},
                           cycles = {.freq = 1, .sample_freq = 4000},
                           exact = {.type = PERF_TYPE_SOFTWARE, .sample_period = 250000};
    const u32 chances[] = {0, UINT32_MAX};
    array_each (chance, chances) {
        assert_in_range(sampling_off_beat(&clock, *chance).sample_period, 251000, 252499);
        assert_in_range(sampling_off_beat(&cycles, *chance).sample_freq, 3961, 3984);
        assert_int_equal(sampling_off_beat(&exact, *chance).sample_period, 250000);
    }
}

RUN_TESTS(CASE(stolen_time_is_no_gap), CASE(each_cause_takes_what_there_is_evidence_for),
          CASE(cycles_become_time_at_the_counters_own_rate), CASE(the_books_always_add_up),
          CASE(a_gap_goes_to_the_threads_that_have_it_and_survives_the_file),
          CASE(gaps_too_small_for_a_window_add_up_to_a_row),
          CASE(a_period_that_spans_windows_is_a_gap_only_once),
          CASE(a_thread_that_may_have_done_nothing_is_not_blamed),
          CASE(threads_that_no_record_tells_of_have_what_their_events_counted),
          CASE(a_rate_is_moved_by_under_a_percent_and_a_period_not_at_all))
