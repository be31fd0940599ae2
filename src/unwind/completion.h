/*
 * Decides whether the frames that were read from a running process belong to the sample.
 *
 * The walk has checked each return address against the code, and so notices most changes. One kind
 * passes that check: the outermost frame of the copy has returned, and the same function has been
 * called again at the same depth, by other callers. Only history shows that, as one frame that is
 * seen under different callers at different times. From how often a thread does so follows the
 * chance that it did between a sample and its reading.
 */
#pragma once

#include "base/clock.h"
#include "event/record.h"
#include "unwind/walk_state.h"

/* Within this time a thread is taken to have the same callers, until it is seen to do otherwise. */
#define FRESH_LAG (2 * MILLISECOND)

struct stack_history *stack_history_create(void);
/* Takes NULL. */
void stack_history_destroy(struct stack_history *history);

/* For a sample with a `read_lag`. May drop its outer frames, and sets the reason for a cut. */
void completion_review(struct stack_history *history, struct walker *walker, struct record *record);
