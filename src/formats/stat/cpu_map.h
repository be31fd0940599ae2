/* The three ways in which perf's records list CPUs. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

/* Leaves out the -1 that stands for any CPU. */
void cpu_map_read(i32_vec *cpus, struct cursor *body);
