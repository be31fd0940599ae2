#include "pipeline/calls/flood.h"

#define FIRST_ALLOWANCE SECOND
#define LATER_ALLOWANCE (250 * MILLISECOND)
#define PROGRAMS_WORTH 3 /* of its time, against the probes' */
#define FLOOR_RISE 64
#define OWN_COST MICROSECOND

void flood_init(struct flood *flood)
{
    *flood = (struct flood){.allowance = FIRST_ALLOWANCE};
}

void flood_deinit(struct flood *flood)
{
    vec_deinit(&flood->by_cpu);
}

/* No gap is shorter than its hit's true cost, which moves with the machine's load. */
static u64 true_cost(struct flood_debt *debt, u64 gap)
{
    if (debt->cost < debt->dearest)
        return debt->cost;
    u64 risen = debt->floor ? debt->floor + debt->floor / FLOOR_RISE + 1 : debt->cost;
    return debt->floor = MIN(MIN(risen, gap), 2 * debt->cost);
}

static u64 charge(struct flood_debt *debt, u64 time, u64 next_cost)
{
    u64 gap = time - MIN(time, debt->time), cost = true_cost(debt, gap);
    u64 spent = gap <= cost + cost / 2 ? gap : cost;
    u64 paid = debt->was_preempted ? 0 : (gap - spent) * PROGRAMS_WORTH;
    debt->was_preempted = false;
    debt->amount = debt->amount + spent - MIN(debt->amount + spent, paid);
    debt->time = time;
    debt->cost = next_cost;
    debt->dearest = MAX(debt->dearest, next_cost);
    return debt->amount;
}

void flood_add_preemption(struct flood *flood, u32 cpu)
{
    if (cpu < flood->by_cpu.count)
        flood->by_cpu.items[cpu].was_preempted = true;
}

bool flood_add_hit(struct flood *flood, u32 cpu, u64 time, u64 cost)
{
    vec_extend_to(&flood->by_cpu, (size_t)cpu + 1);
    flood->own_debt -= MIN(flood->own_debt, time - MIN(time, flood->own_time));
    flood->own_debt += OWN_COST;
    flood->own_time = time;
    if (charge(&flood->by_cpu.items[cpu], time, cost) <= flood->allowance &&
        flood->own_debt <= flood->allowance)
        return false;
    flood->allowance = LATER_ALLOWANCE;
    flood->own_debt = flood->by_cpu.count = 0;
    return true;
}
