/* The options of perf stat that set nothing in ferv. */
#pragma once

#include "cli/options.h"

extern const struct option stat_rows[];
