/* The options of `perf record` that set nothing in ferv. */
#pragma once

#include "cli/options.h"

extern const struct option record_rows[];
