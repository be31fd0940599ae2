/*
 * Decides which part goes to the server next, and when. It has no clock and sends nothing.
 *
 * Parts go no faster than Pyroscope's rate. A parcel whose part has failed steps behind those that
 * have failed less, so it blocks none. All retries share one pause, which grows until a part is
 * accepted, so a long queue does not multiply the load on a server that is down.
 */
#pragma once

#include "base/diag.h"
#include "view/push/parcel.h"

#define OUTBOX_MOST_PARCELS 64
/* Why a parcel is given up. */
#define OUTBOX_NO_ROOM "newer windows needed its room"
#define OUTBOX_NO_TIME "the server had not taken it when ferv ended"

struct push_totals {
    u64 sent, dropped; /* parcels: those that arrived whole, and the others */
    u64 partly_sent;   /* of the dropped */
};

struct outbox_entry {
    struct parcel parcel;
    u64 since;
    size_t next, accepted; /* parts */
    unsigned failures;     /* of the next part */
};

struct outbox {
    const struct diag *diag;
    VEC(struct outbox_entry) entries; /* the oldest first */
    u64 last_answer, retry_time, pause;
    bool is_closing;
    struct push_totals totals;
};

/* `diag` is told of all that is given up. */
void outbox_init(struct outbox *outbox, const struct diag *diag);
/* Gives up what is left. The totals stay. */
void outbox_deinit(struct outbox *outbox);

/* Takes the parcel, whose age counts from `since`. Older ones may have to make room. */
void outbox_add(struct outbox *outbox, struct parcel parcel, u64 since);
/* Takes one that was lost before it had parts. */
void outbox_add_lost(struct outbox *outbox, struct parcel parcel, const char *why);

/* The part to send now. If there is none, sets when to ask again: UINT64_MAX if it is empty. */
const struct parcel_part *outbox_next(struct outbox *outbox, u64 now, u64 *due);
/* For that part, before any other call. `status` is HTTP's, or 0 if no answer came. */
void outbox_answer(struct outbox *outbox, long status, u64 now);
/* The end is near: retries start at once, and a server that does not answer gets no more. */
void outbox_close(struct outbox *outbox);
