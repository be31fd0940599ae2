/* Whether a recording was made here, so that what this machine has can speak for it. */
#pragma once

#include "formats/recording.h"

bool origin_is_this_host(const struct host *recorded);
/* By the build ids of a part of the kernel if both are known, else by host and release. */
bool origin_is_this_kernel(const struct host *recorded, const struct build_id *recorded_id,
                           const struct build_id *running_id);
