/* The options of perf's list that set nothing. */
#pragma once

#include "cli/options.h"

extern const struct option list_rows[];
