/* The figures that `stat -M` can be asked for, under perf's names. */
#pragma once

#include "base/error.h"
#include "event/roles.h"

struct metric {
    const char *name;
    const char *groups; /* each between blanks */
    enum role counted;
    /* ROLE_CLOCK is for a second of CPU time, ROLE_OTHER for one of wall time, and ROLE_RETIRING
     * for all issue slots. */
    enum role per;
    double factor; /* 100 makes it a percentage */
};

typedef VEC(const struct metric *) metric_list;

static inline bool metric_is_top_down(const struct metric *metric)
{
    return metric->per == ROLE_RETIRING;
}

/* Whether it is shown beside an event of this role. */
static inline bool metric_belongs_to(const struct metric *metric, enum role role)
{
    return role == metric->counted ||
           (metric_is_top_down(metric) &&
            role == metric->counted - ROLE_RETIRING + ROLE_SLOTS_RETIRED);
}

/* Adds those that "IPC,Branches" names and that are not yet in the list. Case does not matter. */
struct error *metrics_choose(metric_list *chosen, const char *names) MUST_CHECK;
/* Adds all that there are. */
void metrics_list(metric_list *all);
