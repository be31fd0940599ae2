/*
 * Turns counts on and off, for all events or for one.
 *
 * The kernel can stop a group only as a whole, and the counts that come from switch records or
 * from /proc not at all. So every counter is read at each change, and what it gained while its
 * event was off is taken out of its total.
 */
#pragma once

#include "capture/perf/counters.h"

struct count_gate {
    struct counters *counters;
    bool *is_on;            /* by event */
    bool is_open;           /* any of them is on, or there are none and all were turned on */
    bool has_been_shut;     /* for any event, at any time */
    struct counts seen;     /* at the last reading */
    struct counts left_out; /* with the times for which the events were on */
    u64 last_time, open_time;
};

/* If it starts open, the counters have been enabled, or will be by the command's exec. */
void count_gate_init(struct count_gate *gate, struct counters *counters, bool is_open, u64 now);
void count_gate_deinit(struct count_gate *gate);

/* `name` is NULL for all. Returns false if no event has that name. */
bool count_gate_set(struct count_gate *gate, const char *name, bool on, u64 now);
/* Replaces `total` with all that was counted while on. Its wall time is the time that was open. */
void count_gate_read(struct count_gate *gate, struct counts *total, u64 now);
