/* What a probe's sample holds, whether a uprobe or a hardware breakpoint has taken it. */
#pragma once

#include "arch/arch.h"
#include "event/record.h"

struct probe_hit {
    u64 sp;
    u64 return_address; /* if the function has no frame at that point */
    u64 goroutine;      /* if it is Go's */
};

/* For a dummy event, which is to be made a probe. */
struct perf_event_attr probe_hit_attr(const struct arch *arch);
/* Of a RECORD_PROBE_HIT. Fails for 32-bit code. */
bool probe_hit_read(const struct arch *arch, const struct sample *sample, struct probe_hit *hit);
