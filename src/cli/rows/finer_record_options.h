/* The options of `record` for what its samples hold, and for how they are taken and written. */
#pragma once

#include "cli/options.h"

extern const struct option finer_record_options[]; /* for a struct record_request */
