/* Who held a lock while others waited for it, and what they did meanwhile. */
#pragma once

#include "analysis/causes/culprit.h"
#include "analysis/waits/locks.h"

struct holders {
    const struct locks *locks;
    struct wakers wakers;
    struct places places;
    struct lineup lineup;
    struct walk walk;
    bool *stops;
    double charged, inferred, divided; /* over all that have been asked for */
};

/*
 * It must stay where it is. The locks have had every sample of the profile's finished history. Any
 * semaphore that turns out to be used as a lock is moved to their group.
 */
void holders_init(struct holders *holders, struct locks *locks, struct profile *profile);
void holders_deinit(struct holders *holders);

/*
 * Appends up to `most` of what was done while a row of locks_rank() waited, the longest first. Time
 * for which no holder was found is in none of them.
 */
void holders_find(struct holders *holders, const struct lock_row *ranked, bool by_site, size_t most,
                  culprit_list *culprits);
