/* Turns a sample's registers and stack bytes into an ordinary callchain. */
#pragma once

#include "event/record.h"
#include "machine/machine.h"
#include "unwind/frame.h"

/* `arch` is NULL for a processor that cannot be unwound: every stack is then cut after its leaf. */
struct unwinder *unwinder_create(const struct arch *arch);
void unwinder_destroy(struct unwinder *unwinder);

/*
 * Sets the sample's `walk_end`, and its `callchain` to the kernel's frames and then the user's.
 * The chain lasts until the next call. `live` may be NULL.
 */
void unwinder_apply(struct unwinder *unwinder, const struct perf_event_attr *attr,
                    struct process *process, const struct live_memory *live, struct record *record);
