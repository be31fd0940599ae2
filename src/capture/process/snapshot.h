/* Makes up the records that the kernel would have written for what was there before the recording.
 */
#pragma once

#include "event/record.h"

/* Its threads' names and its code. Returns false if its maps may not be read. */
bool snapshot_process(i32 pid, u64 time, bool with_data, const struct record_sink *sink);
void snapshot_kernel(const struct record_sink *sink);
