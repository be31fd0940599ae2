/* What stat's options other than -e do to its events. */
#pragma once

#include "base/diag.h"
#include "event/counting/metrics.h"

/* A zeroed one changes nothing. */
struct event_choice {
    metric_list metrics;
    unsigned detail; /* how many times -d was given */
    bool has_no_defaults, wants_top_down;
    bool is_user_only, is_kernel_only;
    bool is_one_group;
    bool as_perf;          /* the default events and all names are those that perf would give */
    bool sums_whole_cores; /* each figure that is shown is of all that ran on some cores */
    const char *core_kind; /* "atom" or "cpu_atom"; NULL for all */
};

/* Before the events are negotiated: adds those that are implied, and restricts them all. */
struct error *event_choice_apply(const struct event_choice *choice, struct evlist *events,
                                 bool is_cpu_wide) MUST_CHECK;
/* After that: groups them, and says why a figure that was asked for will be missing. */
void event_choice_finish(const struct event_choice *choice, struct evlist *events,
                         const struct diag *diag);

/* Whether top-down events are among them, and can be counted. */
bool events_give_top_down(const struct evlist *events);
