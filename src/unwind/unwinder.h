/* Turns a sample's registers and stack bytes into frames, and an ordinary callchain. */
#pragma once

#include "event/record.h"
#include "machine/machine.h"
#include "unwind/frame.h"

struct kernel_tables;

/* `arch` is NULL for a processor that cannot be unwound: every stack is then cut after its leaf. */
struct unwinder *unwinder_create(const struct arch *arch);
void unwinder_destroy(struct unwinder *unwinder);
/* From now on, walks include the functions that have made tail calls. */
void unwinder_restore_tail_calls(struct unwinder *unwinder);
/* Lets the tables learn its rules, and lets it take samples that have a `kernel_walk`. */
void unwinder_serve_kernel(struct unwinder *unwinder, struct kernel_tables *tables);

/*
 * Sets the sample's `walk_end` and `frames`, and its `callchain` to the kernel's frames and then
 * those. They last until the next call. `register_mask` says which registers the sample has. `live`
 * may be NULL.
 */
void unwinder_apply(struct unwinder *unwinder, u64 register_mask, struct process *process,
                    const struct live_memory *live, struct record *record);
/*
 * Must follow, in the samples' order, each walk that had `live`: cuts off what was read from the
 * process, unless it can be trusted to be as it was at the sample.
 */
void unwinder_review(struct unwinder *unwinder, struct record *record);

/*
 * For another thread: an unwinder that knows what `owner` knows, and learns nothing. Lend again
 * whenever `owner` has been used. Neither `owner` nor the machine may change while it walks.
 */
struct unwinder *unwinder_create_borrower(void);
void unwinder_lend(const struct unwinder *owner, struct unwinder *borrower);
/* As unwinder_apply(). If it takes more than is known, the result is false and the sample void. */
bool unwinder_try(struct unwinder *borrower, u64 register_mask, struct process *process,
                  const struct live_memory *live, struct record *record);
