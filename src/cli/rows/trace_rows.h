/* The options of perf's trace that set nothing. */
#pragma once

#include "cli/options.h"

extern const struct option trace_rows[];
