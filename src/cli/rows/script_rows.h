/* perf script's options that set nothing here. */
#pragma once

#include "cli/options.h"

extern const struct option script_rows[];
