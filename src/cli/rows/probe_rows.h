/* The options of perf's probe that set nothing. */
#pragma once

#include "cli/options.h"

extern const struct option probe_rows[];
