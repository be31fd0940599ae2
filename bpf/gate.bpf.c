/*
 * The programs on the sampling events. A thread inherits an event's program when it starts, and
 * never later; but the walker takes longer to load than a short command runs. So each event gets
 * one of these, which calls the walker once there is one.
 */
#include "base.h"

LICENCE;

MAP(walkers, PROG_ARRAY, u32, u32, 8, 0);
MAP(outputs, PERF_EVENT_ARRAY, u32, u32, 1, 0);

#define GATE(number)                                                                               \
    SEC("perf_event") int gate_##number(void *context)                                             \
    {                                                                                              \
        bpf_tail_call(context, &walkers, number);                                                  \
        return 1;                                                                                  \
    }

GATE(0)
