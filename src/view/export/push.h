/* Sends profiles to Grafana Pyroscope from a thread of its own, so that no server can stall
 * sampling. */
#pragma once

#include "base/diag.h"
#include "view/export/http.h"

struct push_settings {
    const char *url, *name;
    string_vec labels; /* "key=value" */
    struct http_settings http;
};

struct push_totals {
    u64 sent, dropped;
};

struct pusher;

/* The settings must outlive it. */
struct error *pusher_create(const struct push_settings *settings,
                            struct pusher **result) MUST_CHECK;
/* Takes `profile`, which is pprof. Dates are nanoseconds since 1970. Says what has gone wrong so
 * far. */
void pusher_add(struct pusher *pusher, buffer profile, u64 from, u64 until,
                const struct diag *diag);
/* Gives what is still queued a few seconds, and frees the pusher. */
struct push_totals pusher_finish(struct pusher *pusher, const struct diag *diag);
