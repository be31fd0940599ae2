/* This machine's topology, from sysfs. */
#pragma once

#include "event/counting/topology.h"

/* Of the CPUs that are online. SYSFS_PATH is tried before /sys. */
void cpu_seats_read(topology *seats);
