/* What a report of the self-test needs to say about the machine. It names no host and no user. */
#pragma once

#include "analysis/self_test/results.h"

void self_test_describe_machine(struct self_test_results *results);
/* The time that a hypervisor has taken from all CPUs, rounded down to the kernel's tick. */
u64 machine_stolen_time(void);
/* The time that ferv's first thread has spent waiting for a CPU. */
u64 machine_queued_time(void);
/* For each kind of core, one CPU that this process may run on. Returns the number of kinds. */
size_t machine_pick_cores(i32_vec *cpus);
