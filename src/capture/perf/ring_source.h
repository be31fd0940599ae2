/* Perf events as a source: what the kernel writes into the rings, with its stack copies unwound. */
#pragma once

#include "capture/live_source.h"

struct live_source *ring_source_create(void);
