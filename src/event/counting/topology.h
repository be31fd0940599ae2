/* Which core, die, socket and node each CPU is in, and counts summed by those. */
#pragma once

#include "event/counts.h"

struct cpu_seat {
    i32 socket, die, core, node;
    bool is_known;
};

typedef VEC(struct cpu_seat) topology; /* by the CPU's number */

/* Replaces `sums` with counts that were split by CPU, now split as coarsely as `split` says. */
void counts_fold(struct counts *sums, const struct counts *by_cpu, const topology *seats,
                 enum count_split split);
/* Whether two CPUs are in the same core, die, socket or node. */
bool seats_are_shared(const struct cpu_seat *a, const struct cpu_seat *b, enum count_split split);
