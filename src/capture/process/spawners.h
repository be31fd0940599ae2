/*
 * Keeps a thread that starts many others sampled.
 *
 * A child's events are clones of its parent's, and at a switch between the two the kernel just
 * swaps the sets. A child that then ends takes with it what the parent had run toward its next
 * sample, so a parent of short-lived children may never get one. A child is no clone if its parent
 * has an event that is not inherited, so such a parent is given one that counts nothing.
 */
#pragma once

#include "base/idmap.h"
#include "event/record.h"

/* A zeroed one is empty. */
struct spawners {
    struct idmap threads; /* by tid */
    size_t open;
};

/* Show it the records as they come. */
void spawners_add(struct spawners *spawners, const struct record *record);
void spawners_deinit(struct spawners *spawners);
