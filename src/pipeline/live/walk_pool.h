/*
 * Threads that walk stacks ahead of the main one, which joins them while they do.
 *
 * Nothing is locked, because nothing changes during a round: the walkers only read the machine and
 * the rules found so far. A walk that needs a new rule is left to the main thread, as is one whose
 * process maps anything before the sample's turn comes. So results are those of one thread alone.
 */
#pragma once

#include "capture/live_source.h"
#include "machine/machine.h"

/* Fewer take less time than waking a thread does. */
#define WALKS_WORTH_SHARING 64

struct unwinder;
struct walk_pool;

/* Threads start as they are needed. */
struct walk_pool *walk_pool_create(void);
void walk_pool_destroy(struct walk_pool *pool);

/* One round. It replaces the results of the last. */
void walk_pool_run(struct walk_pool *pool, const struct unwinder *unwinder,
                   const struct machine *machine, const struct coming_sample *samples,
                   size_t count);
/* If the record has been walked, and that still holds, does to it what unwinder_apply() would. */
bool walk_pool_take(struct walk_pool *pool, const struct process *process, struct record *record);
