/*
 * AMD's instruction-based sampling. It is a PMU of its own, to which the kernel passes `cycles:p`.
 * It cannot tell user code from the kernel's, and before Linux 6.2 cannot follow a task.
 */
#pragma once

#include "capture/permits.h"

/* Whether it is an event of IBS, or a precise one on a machine that has only IBS for that. */
bool ibs_would_take(const struct perf_event_attr *attr);
/* Why such an event was refused: one of PRIVILEGE_IBS_*, or PRIVILEGE_PRECISION with no IBS. */
enum privilege ibs_obstacle(bool is_cpu_wide);
