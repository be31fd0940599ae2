/*
 * The programs on the sampling events, one for each event's number. A thread inherits an event's
 * program when it starts, and never later; but the walker takes longer to load than a short command
 * runs. So these stand in its place, and call it once it is there.
 */
#include "gate.h"

LICENCE;

static ALWAYS_INLINE int call_walker(void *context, u32 number)
{
    u32 *event = bpf_map_lookup_elem(&sampled_event, &(u32){0});
    if (event) {
        *event = number;
        bpf_tail_call(context, &walkers, 0);
    }
    return WRITE_OWN_SAMPLE;
}

#define GATE(number)                                                                               \
    SEC("perf_event") int gate_##number(void *context)                                             \
    {                                                                                              \
        return call_walker(context, number);                                                       \
    }

// clang-format off
GATE(0) GATE(1) GATE(2) GATE(3) GATE(4) GATE(5) GATE(6) GATE(7)
GATE(8) GATE(9) GATE(10) GATE(11) GATE(12) GATE(13) GATE(14) GATE(15)
