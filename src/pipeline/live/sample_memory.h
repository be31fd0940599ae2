/* The memory of a sampled thread, as a walk may read it past the sample's copy. */
#pragma once

#include "capture/live_source.h"
#include "unwind/frame.h"

/* For any reach but REACH_NOTHING. The record must outlive it. */
struct live_memory sample_memory(struct record *record, enum stack_reach reach);
