/*
 * Sends profiles to Grafana Pyroscope. A thread of its own reads the windows and sends them, so
 * that neither a large window nor a slow server can stall sampling.
 */
#pragma once

#include "view/push/http.h"
#include "view/push/outbox.h"

struct push_settings {
    const char *url, *name;
    string_vec labels; /* "key=value" */
    struct http_settings http;
};

/* Makes the parts of the recording at `path`, on the pusher's thread. */
struct window_reader {
    struct error *(*read)(void *context, const char *path, struct parcel *parcel);
    void *context;
};

struct pusher;

/* The settings must outlive it. `reader` is needed only for pusher_add_file(). */
struct error *pusher_create(const struct push_settings *settings, struct window_reader reader,
                            struct pusher **result) MUST_CHECK;
/* The file may be removed once this returns. Says what has gone wrong so far. */
void pusher_add_file(struct pusher *pusher, const char *path, const struct diag *diag);
/* Takes the parcel. */
void pusher_add_parcel(struct pusher *pusher, struct parcel parcel);
/* Sends the rest, until the server has taken nothing for `patience`. Frees the pusher. */
struct push_totals pusher_finish(struct pusher *pusher, u64 patience, const struct diag *diag);
