/*
 * When probes cost too much, and must rest. It only decides.
 *
 * The time of each hit adds to its CPU's debt, and the time between hits pays that off, so that
 * probes stay for ever while they take less than three quarters of a thread's time. That is so much
 * because in a virtual machine a hit can cost more than a server's whole request, whose slow ones
 * are still worth finding. The worse a flood is, the sooner the next rest comes.
 *
 * All CPUs together have one more debt, for the time that ferv needs for a hit.
 */
#pragma once

#include "base/clock.h"
#include "base/vec.h"

#define FLOOD_REST SECOND

struct flood_debt {
    u64 time, cost; /* of the last hit */
    u64 dearest;    /* of the costs so far */
    u64 floor;      /* about the shortest gap that has lately followed such a hit */
    u64 amount;
    bool was_preempted; /* since the last hit */
};

struct flood {
    u64 allowance;
    u64 own_time, own_debt;
    VEC(struct flood_debt) by_cpu;
};

void flood_init(struct flood *flood);
void flood_deinit(struct flood *flood);

/*
 * `cost` is an estimate, and may be as little as half of the truth. Returns whether the probes must
 * rest now; later they are allowed less.
 */
bool flood_add_hit(struct flood *flood, u32 cpu, u64 time, u64 cost);
/* Time that a thread waits for its CPU is not the program's. */
void flood_add_preemption(struct flood *flood, u32 cpu);
