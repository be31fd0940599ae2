#include "profile/core_shares.h"

/* A guess at the speed of so small a part changes little. */
#define MOST_UNTIMED_PERCENT 2

void core_shares_add(core_shares *shares, const struct event_part *part, struct weight weight)
{
    if (!part || !part->first->next)
        return;
    if (!shares->count)
        for (const struct event_part *sister = part->first; sister; sister = sister->next)
            vec_push(shares, (struct core_share){sister, {0}});
    size_t at = 0;
    while (shares->items[at].part != part)
        at++;
    struct core_share grown = shares->items[at];
    weight_add(&grown.weight, weight);
    for (; at && shares->items[at - 1].weight.period < grown.weight.period; at--)
        shares->items[at] = shares->items[at - 1];
    shares->items[at] = grown;
}

bool core_shares_are_timed(const core_shares *shares)
{
    double untimed = 0;
    vec_each (share, shares)
        untimed += share->part->is_timed ? 0 : core_share_percent(shares, share, false);
    return untimed <= MOST_UNTIMED_PERCENT;
}

static double size_of(const struct core_share *share, bool of_time)
{
    return (double)share->weight.period * (of_time ? share->part->unit_time : 1);
}

double core_share_percent(const core_shares *shares, const struct core_share *share, bool of_time)
{
    double all = 0;
    vec_each (other, shares)
        all += size_of(other, of_time);
    return all ? 100 * size_of(share, of_time) / all : 0;
}
