/* Adds interpreted frames to the native stacks of live samples. */
#pragma once

#include "capture/live_source.h"
#include "machine/machine.h"

struct interpreters;
struct kernel_tables;

/* `arch` may be NULL. `names` takes the records that name threads, unless it is zeroed. */
struct interpreters *interpreters_create(struct machine *machine, const struct arch *arch,
                                         const struct diag *diag, const struct record_sink *names);
void interpreters_destroy(struct interpreters *interpreters);
/* From now on the kernel reads them too. With NULL, it is made to forget all. */
void interpreters_serve_kernel(struct interpreters *interpreters, struct kernel_tables *tables);

/* When it next has threads to read by the clock, or UINT64_MAX; and that work. */
u64 interpreters_due(const struct interpreters *interpreters);
void interpreters_work(struct interpreters *interpreters, u64 now);

/* Any record but a sample, after the machine has applied it. */
void interpreters_apply(struct interpreters *interpreters, const struct record *record);
/* For a sample whose native stack has just been walked. The new one lasts until the next call. */
void interpreters_add_frames(struct interpreters *interpreters, struct record *record,
                             u64 register_mask, enum stack_reach reach);
