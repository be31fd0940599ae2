/* The options of `record` for what its samples hold, and for how they are taken and written. */
#pragma once

#include "cli/options.h"

extern const struct option finer_record_options[]; /* for a struct record_request */

option_setter set_priority; /* u64, in the real-time class */
