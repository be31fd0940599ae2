/* A recording's header in the layout of `perf report --header`, with the parts that only perf
 * writes. */
#pragma once

#include "base/out.h"
#include "formats/recording.h"

/* `date` is in nanoseconds since 1970. Without `with_topology`, the long lists are only named. */
void full_header_print(struct out *out, const struct recording *recording, u64 date,
                       bool with_topology);
