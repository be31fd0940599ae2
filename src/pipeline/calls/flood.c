#include "pipeline/calls/flood.h"

#define FIRST_ALLOWANCE SECOND
#define LATER_ALLOWANCE (100 * MILLISECOND)
#define ENOUGH_TIME (2 * MICROSECOND)
#define OWN_COST 500 /* nanoseconds */

void flood_init(struct flood *flood)
{
    *flood = (struct flood){.allowance = FIRST_ALLOWANCE};
}

void flood_deinit(struct flood *flood)
{
    vec_deinit(&flood->by_cpu);
}

/* A gap that is hardly longer than the estimate is all the probe's. */
static u64 charge(struct flood_debt *debt, u64 time, u64 cost)
{
    u64 gap = time - MIN(time, debt->time);
    u64 spent = gap <= debt->cost * 3 / 2 ? gap : debt->cost;
    u64 paid = part_of(gap - spent, MAX(debt->cost, ENOUGH_TIME), ENOUGH_TIME);
    u64 owed = debt->amount + spent;
    *debt = (struct flood_debt){time, cost, owed - MIN(owed, paid)};
    return debt->amount;
}

bool flood_add_hit(struct flood *flood, u32 cpu, u64 time, u64 cost)
{
    vec_extend_to(&flood->by_cpu, (size_t)cpu + 1);
    if (charge(&flood->by_cpu.items[cpu], time, cost) <= flood->allowance &&
        charge(&flood->own, time, OWN_COST) <= flood->allowance)
        return false;
    flood->allowance = LATER_ALLOWANCE;
    flood->own.amount = flood->by_cpu.count = 0;
    return true;
}
