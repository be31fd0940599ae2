/* The value of --time: ranges of seconds, or of percentages of the recording. */
#pragma once

#include "cli/options.h"

option_setter add_times; /* struct sample_filter */
