#include "pipeline/calls/probe_plan.h"

bool probe_plan_choose(struct probe_needs needs, size_t slots, struct probe_plan *plan)
{
    *plan = (struct probe_plan){0};
    if (slots < needs.entries + (needs.returns || needs.jumps))
        return false;
    size_t left = slots - needs.entries;
    if (!needs.jumps && needs.returns <= left) {
        *plan = (struct probe_plan){.takes_returns = true};
        return true;
    }
    plan->learns_sites = true;
    plan->takes_sites = needs.sites && needs.sites <= left;
    left -= plan->takes_sites ? needs.sites : 1;
    plan->takes_returns = needs.returns <= left;
    plan->takes_jumps = needs.returns + needs.jumps <= left;
    return true;
}
