/* When `--push` sends what, against a scripted server and clock. */
#include "unit.h"
#include "view/push/outbox.h"

#define START (1000 * SECOND)

struct bench {
    struct outbox outbox;
    struct diag diag;
    u64 now;
    buffer log; /* each request's parcel, part and millisecond */
    buffer said;
};

static void bench_init(struct bench *bench)
{
    *bench = (struct bench){.diag = {.emit = collect_line, .context = &bench->said}, .now = START};
    outbox_init(&bench->outbox, &bench->diag);
}

/* Checks all that was said, and the totals. */
static void bench_end(struct bench *bench, const char *said, struct push_totals totals)
{
    outbox_deinit(&bench->outbox);
    assert_string_equal(buffer_as_text(&bench->said), said);
    assert_memory_equal(&bench->outbox.totals, &totals, sizeof(totals));
    buffer_deinit(&bench->said);
    buffer_deinit(&bench->log);
}

static void add(struct bench *bench, const char *name, int parts, size_t size)
{
    struct parcel parcel = {.name = xstrdup(name)};
    for (int i = 1; i <= parts; i++) {
        struct parcel_part part = {.size = size};
        buffer_printf(&part.body, "%s%d", name, i);
        buffer_fill(&part.body, 0, size + 1);
        vec_push(&parcel.parts, part);
    }
    outbox_add(&bench->outbox, parcel, bench->now);
}

/* Runs for so long. The last status is given for ever. Returns the requests meanwhile. */
static const char *serve(struct bench *bench, u64 time, const long *statuses, size_t count)
{
    bench->log.count = 0;
    for (u64 end = bench->now + time, due; bench->now < end;) {
        const struct parcel_part *part = outbox_next(&bench->outbox, bench->now, &due);
        if (!part) {
            bench->now = MIN(due, end);
            continue;
        }
        buffer_printf(&bench->log, "%s@%d ", (const char *)part->body.items,
                      (int)((bench->now - START) / MILLISECOND));
        outbox_answer(&bench->outbox, *statuses, bench->now);
        statuses += --count > 0;
        count = MAX(count, 1);
    }
    return buffer_as_text(&bench->log);
}

#define SERVE(bench, seconds, ...)                                                                 \
    serve(bench, (seconds)*SECOND, (const long[]){__VA_ARGS__},                                    \
          sizeof((const long[]){__VA_ARGS__}) / sizeof(long))

TEST(parts_keep_to_the_rate)
{
    struct bench bench;
    bench_init(&bench);
    add(&bench, "a", 3, MIB);
    add(&bench, "b", 1, 2 * MIB);
    assert_string_equal(SERVE(&bench, 10, 200), "a1@0 a2@250 a3@500 b1@1000 ");
    bench_end(&bench, "", (struct push_totals){.sent = 2});
}

TEST(pauses_double_up_to_a_minute_and_no_accepted_part_is_repeated)
{
    struct bench bench;
    bench_init(&bench);
    add(&bench, "a", 3, 0);
    assert_string_equal(SERVE(&bench, 300, 200, 0, 500, 503, 408, 429, 0, 0, 0, 0, 204, 429, 200),
                        "a1@0 a2@0 a2@500 a2@1500 a2@3500 a2@7500 a2@15500 a2@31500 a2@63500 "
                        "a2@123500 a2@183500 a3@183500 a3@184000 ");
    bench_end(&bench, "", (struct push_totals){.sent = 1});
}

TEST(a_refusal_is_final_for_its_part)
{
    struct bench bench;
    bench_init(&bench);
    add(&bench, "a", 3, 0);
    add(&bench, "b", 1, 0);
    assert_string_equal(SERVE(&bench, 100, 200, 422, 200, 503, 401), "a1@0 a2@0 a3@0 b1@0 b1@500 ");
    bench_end(&bench,
              "gave up 1 of the 3 parts of a: the server refused it\n"
              "gave up b: the server refused it\n",
              (struct push_totals){.dropped = 2, .partly_sent = 1});
}

TEST(a_window_that_always_fails_blocks_none_and_is_given_up_when_old)
{
    struct bench bench;
    bench_init(&bench);
    add(&bench, "a", 1, 0);
    assert_string_equal(SERVE(&bench, 10, 429), "a1@0 a1@500 a1@1500 a1@3500 a1@7500 ");
    add(&bench, "b", 2, 0);
    assert_string_equal(SERVE(&bench, 1, 200, 200, 429), "b1@10000 b2@10000 a1@10000 a1@10500 ");
    assert_holds(SERVE(&bench, 589, 429), "a1@553500 ");
    assert_string_equal(SERVE(&bench, 1000, 429), "");
    bench_end(&bench, "gave up a: the server did not take it in 10 minutes\n",
              (struct push_totals){.sent = 1, .dropped = 1});
}

TEST(the_windows_of_an_outage_share_one_pause_and_all_arrive_after_it)
{
    struct bench bench;
    bench_init(&bench);
    add(&bench, "a", 1, 0);
    add(&bench, "b", 1, 0);
    add(&bench, "c", 1, 0);
    assert_string_equal(SERVE(&bench, 10, 0), "a1@0 b1@0 c1@0 a1@2000 b1@6000 ");
    assert_string_equal(SERVE(&bench, 10, 200), "c1@14000 a1@14000 b1@14000 ");
    bench_end(&bench, "", (struct push_totals){.sent = 3});
}

TEST(the_oldest_make_room)
{
    struct bench bench;
    bench_init(&bench);
    add(&bench, "first", 1, 0);
    for (int i = 0; i < OUTBOX_MOST_PARCELS; i++)
        add(&bench, "small", 1, 0);
    SERVE(&bench, 1, 200);
    add(&bench, "large", 40, MIB);
    add(&bench, "larger than the room", 70, MIB);
    SERVE(&bench, 100, 200);
    bench_end(&bench, "gave up first: " OUTBOX_NO_ROOM "\ngave up large: " OUTBOX_NO_ROOM "\n",
              (struct push_totals){.sent = OUTBOX_MOST_PARCELS + 1, .dropped = 2});
}

TEST(closing_ends_the_pause)
{
    struct bench bench;
    bench_init(&bench);
    add(&bench, "a", 2, 0);
    add(&bench, "b", 1, 0);
    SERVE(&bench, 20, 0);
    outbox_close(&bench.outbox);
    assert_string_equal(SERVE(&bench, 1, 0, 429), "a1@20000 b1@20000 b1@20500 ");
    bench_end(&bench, "gave up a: the server did not answer\ngave up b: " OUTBOX_NO_TIME "\n",
              (struct push_totals){.dropped = 2});
}

RUN_TESTS(CASE(parts_keep_to_the_rate),
          CASE(pauses_double_up_to_a_minute_and_no_accepted_part_is_repeated),
          CASE(a_refusal_is_final_for_its_part),
          CASE(a_window_that_always_fails_blocks_none_and_is_given_up_when_old),
          CASE(the_windows_of_an_outage_share_one_pause_and_all_arrive_after_it),
          CASE(the_oldest_make_room), CASE(closing_ends_the_pause))
