/* The kernel's side of counting: each event on every thread or CPU of the target. */
#pragma once

#include "base/diag.h"
#include "capture/perf/switch_count.h"
#include "capture/permits.h"
#include "capture/process/accounting.h"
#include "capture/process/target.h"
#include "event/counts.h"
#include "event/evlist.h"

struct counters_setup {
    const struct supervisor *supervisor; /* its command is held before exec */
    const struct permits *permits;
    const struct diag *diag;
    enum count_split split; /* none, CPUs or threads */
    bool starts_late;       /* counters_enable() will start it, and not the command's exec */
    bool ignores_children;
    const string_vec *cgroups; /* to count each of, on whole CPUs; may be NULL */
};

struct counter {
    int fd;
    u32 event, place;
    bool leads, starts_at_exec;
};

/* A zeroed one can be closed. */
struct counters {
    const struct evlist *events;
    VEC(struct counter) open;
    struct counts blank; /* the states and groups, with no values */
    struct switch_count *switches;
    bool switches_start_at_exec;
    struct accounting accounting; /* has a supervisor while it counts */
    bool accounts_from_exec;
};

/* The events have been through negotiate_counting(), and must outlive it. */
struct error *counters_open(struct counters *counters, const struct evlist *events,
                            const struct counters_setup *setup) MUST_CHECK;
/* Also after a failed open. */
void counters_close(struct counters *counters);

/* Starts all that does not wait for the command's exec. */
void counters_enable(struct counters *counters);
void counters_disable(struct counters *counters);
/* Runs what the wanted events need, and stops the groups that have none. `wanted` is by event. */
void counters_choose(struct counters *counters, const bool *wanted);

/* Call counters_pump() when this is readable. It may be -1. */
int counters_fd(const struct counters *counters);
void counters_pump(struct counters *counters);
/* Replaces `counts` with the totals so far. Its times are left 0. */
void counters_read(struct counters *counters, struct counts *counts);
/* The two halves of that. The second gives times to the counts for which the kernel had none. */
void counters_read_bare(struct counters *counters, struct counts *counts);
void counts_fill_in_times(struct counts *counts, const struct evlist *events);
