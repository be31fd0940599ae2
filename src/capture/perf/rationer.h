/*
 * Turns the samples at switches on and off from a thread of its own. The kernel interrupts a CPU
 * for each copy of the event, one for each thread and CPU, and where there are thousands that takes
 * longer than a ring lasts.
 */
#pragma once

#include "capture/perf/event_set.h"

struct rationer;

/* NULL if the thread cannot be started. `events` must outlive it. */
struct rationer *rationer_create(const struct event_set *events);
void rationer_destroy(struct rationer *rationer);

/* Returns at once. Only the latest wish is acted on. */
void rationer_wish(struct rationer *rationer, bool allows);
