/*
 * Charges some waits to those who kept them waiting. Where many wait for one lock, each stretch
 * between two hand-overs is walked once, from whoever ended it, and weighs as much as its queue:
 *
 *     a  |- - - - - - -|
 *     b     |- - - - - - - - -|
 *        |<-- waker of a, x 1.7 -->|<-- waker of b, x 1 -->|
 */
#pragma once

#include "analysis/causes/walk.h"

struct queued_wait {
    u64 lock; /* 0 if it is no lock's, or of one that is unknown */
    struct wait_ref wait;
};

typedef VEC(struct queued_wait) queued_waits;

/* Walks from each of them. It reorders them. */
void queues_walk(struct walk *walk, queued_waits *waits);
