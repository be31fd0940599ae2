/* Passes on the names that programs give their threads, where the kernel lacks them. */
#pragma once

#include "machine/machine.h"

/* Of one thread. A zeroed one is ready. */
struct thread_naming {
    u64 next, pause;
};

/* A thread is mostly named as it starts, and seldom later. So the pauses grow. */
bool thread_naming_is_due(struct thread_naming *naming, const struct record *sample);
/* Gives `sink` a record if the name is new. */
void thread_naming_offer(struct machine *machine, const struct record_sink *sink,
                         const struct record *sample, buffer *name);
