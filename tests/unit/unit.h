/* cmocka, and what the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* After the four that it needs. */
#include <cmocka.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/diag.h"
#include "base/error.h"

#define TEST(name) static void name(UNUSED void **state)
#define CASE(name) cmocka_unit_test(name)
#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

/* The same sequence in every run. */
static inline u64 random_below(u64 *seed, u64 limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return (*seed >> 33) % limit;
}

static inline u64 read_scripted_time(void *now)
{
    return *(const u64 *)now;
}

/* A clock that shows whatever the test has put in `*now`. */
static inline struct clock scripted_clock(u64 *now)
{
    return (struct clock){read_scripted_time, now};
}

static inline void assert_holds(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text ? text : "(null)");
}

static inline void assert_succeeds(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

/* `part` is in the message or the remedy. */
static inline void assert_fails(struct error *error, const char *part)
{
    AUTO_FREE char *said =
        error ? xasprintf("%s %s", error->message, error->remedy ? error->remedy : "") : NULL;
    error_destroy(error);
    assert_holds(said, part);
}

/* A diagnostics sink whose context is a buffer. */
static inline void collect_line(void *context, UNUSED enum diag_level level, const char *text)
{
    buffer_printf(context, "%s\n", text);
}
