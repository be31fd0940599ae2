/* Tries a request until it has a final answer, with pauses that grow. */
#pragma once

#include "base/clock.h"

struct attempt {
    bool has_succeeded;
    long status;  /* HTTP's, or 0 if no answer came */
    bool is_last; /* whatever its outcome, as the sender is closing */
};

struct retry {
    struct attempt (*attempt)(void *context);
    /* May return early, if the sender is closing. */
    void (*sleep_until)(void *context, u64 time);
    void *context;
    struct clock clock;
};

/* Returns whether an attempt succeeded. */
bool retry_run(const struct retry *retry);
