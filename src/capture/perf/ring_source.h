/* Perf events as a source: what the kernel writes into the rings, with its stack copies unwound. */
#pragma once

#include "capture/live_source.h"

struct live_source *ring_source_create(void);

/* While it is open `with_probes`: hands over that event's hits too. Sets errno if it fails. */
bool ring_source_add_probe(struct live_source *source, int fd, i32 cpu, u64 *id);
