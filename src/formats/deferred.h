/*
 * Recent kernels can take a user stack later, on the way back to user mode. The sample then ends
 * in a cookie, and waits here for the record that brings the stack. A zeroed one is empty.
 */
#pragma once

#include "base/idmap.h"
#include "event/record.h"

struct deferred_sample {
    struct deferred_sample *next;
    u8 bytes[];
};

struct deferred_joiner {
    struct idmap waiting; /* by cookie, the latest first */
    struct deferred_sample *ready, *current;
    u64_vec user_stack, chain;
};

/* Keeps a copy if the sample has a cookie, and says whether it did. */
bool deferred_hold(struct deferred_joiner *joiner, const struct record *sample, const u8 *bytes,
                   bool swap);
/* Makes the samples with that cookie ready. */
void deferred_supply(struct deferred_joiner *joiner, const struct record_deferred *stack);
/* Makes all samples ready, with no user stack. Returns whether there were any. */
bool deferred_give_up(struct deferred_joiner *joiner);
/* The next ready sample, valid until the next call. Take them all before supplying again. */
bool deferred_next(struct deferred_joiner *joiner, const struct evlist *events,
                   struct record *record);
void deferred_deinit(struct deferred_joiner *joiner);
