/*
 * Which places of a function get the few probes that there may be. It only decides.
 *
 * A call ends at one of the function's returns. After a tail jump another function returns for it,
 * so that end is seen at the *return site*: the instruction after the call. Sites also do for a
 * function with more returns than there are breakpoints. Those of direct calls are known
 * beforehand, and the others are learned from the first calls.
 */
#pragma once

#include "base/util.h"

struct probe_needs {
    size_t entries, returns, jumps;
    size_t sites; /* that are known */
};

struct probe_plan {
    bool takes_returns, takes_jumps, takes_sites;
    bool learns_sites;
};

/* Fails if not even one way out can be watched. */
bool probe_plan_choose(struct probe_needs needs, size_t slots, struct probe_plan *plan);
