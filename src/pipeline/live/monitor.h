/*
 * A profile of what is running now: a live session into a profile, with old samples decaying. If
 * the request is for waits too, its one event must be a clock, and they become samples of that.
 */
#pragma once

#include "pipeline/live/session.h"
#include "pipeline/record/cmdline_watch.h"
#include "profile/folding.h"
#include "profile/profile.h"

struct sample_counts {
    u64 all, in_kernel, exact;
};

struct monitor {
    struct profile shown; /* changes only in monitor_update() */
    struct profile fresh; /* has the locations of both */
    struct live_session session;
    struct sample_counts counts; /* since the start, without waits */
    bool forgets;                /* see `struct monitor_setup` */
    bool is_frozen;              /* new samples are dropped */
    struct target watched;
    struct books books;   /* of the last few seconds */
    struct event waiting; /* only its attr, by which samples of waiting are read */
    struct folder folder;
    u64 seed;
    struct cmdline_watch cmdlines;
    bool keeps_cmdlines;
};

struct monitor_setup {
    bool shows_native; /* see profile/folding.h */
    bool merges_threads, keeps_cmdlines;
    bool splits_parts; /* see event/hybrid/parts.h */
    bool forgets;      /* an update shows only the samples since the last */
    u64 time_quantum;  /* see `struct profile` */
};

/* It must stay where it is. Close it also after a failure. The request's output is not used. */
struct error *monitor_open(struct monitor *monitor, struct record_request *request,
                           struct monitor_setup setup, const struct diag *diag) MUST_CHECK;
void monitor_close(struct monitor *monitor);

void monitor_freeze(struct monitor *monitor, bool is_frozen);
/* Ages the shown profile and adds the new samples; or with `zeroes`, drops both. */
void monitor_update(struct monitor *monitor, bool zeroes);
