/* A perf_event_attr in a file, where it may be of any size and either byte order. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/abi.h"

/* Reads `size` bytes, or with 0 as many as the attr itself says. */
void attr_read(struct cursor *cursor, u64 size, struct perf_event_attr *attr);
/* Writes ATTR_SIZE_WRITTEN bytes. */
void attr_write(buffer *bytes, const struct perf_event_attr *attr);
