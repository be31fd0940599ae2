/* How an event's samples divide between the kinds of core of a hybrid CPU. */
#pragma once

#include "profile/profile.h"

struct core_share {
    const struct event_part *part;
    struct weight weight;
};

/* Empty for an event that is not merged from parts. The largest is first. */
typedef VEC(struct core_share) core_shares;

/* `part` may be NULL. Its sisters are listed too, even if they get nothing. */
void core_shares_add(core_shares *shares, const struct event_part *part, struct weight weight);

/* Whether the speeds of the cores are known well enough for shares of time. */
bool core_shares_are_timed(const core_shares *shares);
double core_share_percent(const core_shares *shares, const struct core_share *share, bool of_time);
