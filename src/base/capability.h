/* Which capability this kernel has for profilers, so that a remedy names one that exists. */
#pragma once

#include <stdbool.h>
#include <sys/prctl.h>

#define CAPABILITY_PERFMON 38

/* Before Linux 5.8 there is only CAP_SYS_ADMIN, unless the distribution has added it. */
static inline bool kernel_has_perfmon(void)
{
    return prctl(PR_CAPBSET_READ, CAPABILITY_PERFMON, 0, 0, 0) >= 0;
}

/* A string literal with the capability's name, less "CAP_", between two others. */
#define NAMING_CAPABILITY(before, after)                                                           \
    (kernel_has_perfmon() ? before "PERFMON" after : before "SYS_ADMIN" after)
