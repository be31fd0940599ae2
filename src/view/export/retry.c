#include "view/export/retry.h"

#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)

/* No answer, the server's own fault, a time-out or too many requests. */
static bool may_pass(long status)
{
    return !status || status >= 500 || status == 408 || status == 429;
}

bool retry_run(const struct retry *retry)
{
    for (u64 pause = FIRST_PAUSE;; pause = MIN(2 * pause, LONGEST_PAUSE)) {
        struct attempt attempt = retry->attempt(retry->context);
        if (attempt.has_succeeded || attempt.is_last || !may_pass(attempt.status))
            return attempt.has_succeeded;
        retry->sleep_until(retry->context, clock_time(&retry->clock) + pause);
    }
}
