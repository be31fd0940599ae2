/* The back-off of `agent --push`, against a scripted server and clock. */
#include "unit.h"
#include "view/export/retry.h"

struct server {
    const long *statuses;
    u64 now, closing_time;
    buffer log; /* when each request came, in milliseconds */
};

static struct attempt answer(void *context)
{
    struct server *server = context;
    long status = *server->statuses++;
    buffer_printf(&server->log, "%d ", (int)(server->now / MILLISECOND));
    return (struct attempt){status == 200, status, server->now >= server->closing_time};
}

static void sleep_until(void *context, u64 time)
{
    struct server *server = context;
    server->now = MIN(time, server->closing_time);
}

static void assert_tries(const long *statuses, u64 closing_time, bool succeeds, const char *times)
{
    struct server server = {.statuses = statuses, .closing_time = closing_time};
    assert_int_equal(
        retry_run(&(struct retry){answer, sleep_until, &server, scripted_clock(&server.now)}),
        succeeds);
    assert_string_equal(buffer_as_text(&server.log), times);
    buffer_deinit(&server.log);
}

TEST(pauses_double_up_to_a_minute)
{
    assert_tries((const long[]){0, 500, 503, 408, 429, 0, 0, 0, 0, 200}, UINT64_MAX, true,
                 "0 500 1500 3500 7500 15500 31500 63500 123500 183500 ");
}

TEST(a_refusal_is_final)
{
    assert_tries((const long[]){503, 401}, UINT64_MAX, false, "0 500 ");
    assert_tries((const long[]){422}, UINT64_MAX, false, "0 ");
}

TEST(closing_brings_one_last_try)
{
    assert_tries((const long[]){0, 0, 0}, 700 * MILLISECOND, false, "0 500 700 ");
    assert_tries((const long[]){0, 200}, 100 * MILLISECOND, true, "0 100 ");
}

RUN_TESTS(CASE(pauses_double_up_to_a_minute), CASE(a_refusal_is_final),
          CASE(closing_brings_one_last_try))
