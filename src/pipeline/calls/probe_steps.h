/*
 * The kernel runs a copy of the instruction that a uprobe has replaced, in a page of its own that
 * has neither names nor unwind tables. A sample there is put back at the probe.
 */
#pragma once

#include "pipeline/calls/probe_layout.h"

/* A zeroed one is ready. */
struct probe_steps {
    struct idmap last_hits; /* addresses, by thread */
    u64 registers[ARCH_REGISTERS];
};

void probe_steps_deinit(struct probe_steps *steps);

/* Takes hits and exits, and passes over the rest. */
void probe_steps_apply(struct probe_steps *steps, const struct record *record);
/* Before a sample is unwound. Its registers may then point into `steps`, until the next call. */
void probe_steps_mend(struct probe_steps *steps, const struct probe_layout *layout,
                      const struct arch *arch, struct record *record, u64 register_mask);
