/* The events that ferv can say something about, and what each is best compared with. */
#pragma once

#include "event/evlist.h"

enum role {
    ROLE_OTHER,
    ROLE_CLOCK,
    ROLE_SWITCHES,
    ROLE_MIGRATIONS,
    ROLE_FAULTS,
    ROLE_CYCLES,
    ROLE_INSTRUCTIONS,
    ROLE_FRONTEND_STALLS,
    ROLE_BACKEND_STALLS,
    ROLE_BRANCHES,
    ROLE_BRANCH_MISSES,
    ROLE_CACHE_REFERENCES,
    ROLE_CACHE_MISSES,
    ROLE_L1D_LOADS,
    ROLE_L1D_MISSES,
    ROLE_L1I_LOADS,
    ROLE_L1I_MISSES,
    ROLE_LLC_LOADS,
    ROLE_LLC_MISSES,
    ROLE_DTLB_LOADS,
    ROLE_DTLB_MISSES,
    ROLE_ITLB_LOADS,
    ROLE_ITLB_MISSES,
    ROLE_TOTAL_SLOTS, /* before Ice Lake, the four after these five are worked out from them */
    ROLE_SLOTS_RETIRED,
    ROLE_RECOVERY_BUBBLES,
    ROLE_FETCH_BUBBLES,
    ROLE_SLOTS_ISSUED,
    ROLE_RETIRING, /* these four share out the CPU's issue slots */
    ROLE_BAD_SPECULATION,
    ROLE_FRONTEND_BOUND,
    ROLE_BACKEND_BOUND,
    ROLE_COUNT,
};

struct role_traits {
    const char *event;
    enum role base;   /* what it is divided by, if anything */
    const char *unit; /* of that ratio; a percentage if it starts with % */
};

extern const struct role_traits role_traits[ROLE_COUNT];

enum role event_role(const struct event *event);

/* Whether two events see the same work: the same kind of core, and the same privilege levels. */
bool events_are_comparable(const struct event *a, const struct event *b);

/* Puts each event that has a base in a weak group with it, so that their ratio is always right. */
void evlist_group_ratios(struct evlist *list);
