/*
 * Pyroscope makes a series of each thread's name, and refuses new ones once a tenant has 5,000 in
 * use. A large machine has more names than that, so only the first few stay as they are. Later ones
 * have * for their numbers, and the last are all "[other]". A zeroed set has seen no name.
 */
#pragma once

#include "base/strpool.h"

struct thread_labels {
    struct strpool given;
    u64 since;
};

/* Starts afresh if the set is old, so that threads that have gone make room. */
void thread_labels_age(struct thread_labels *labels, u64 now);
/* The result lasts until then. Equal labels are equal pointers. */
const char *thread_labels_get(struct thread_labels *labels, const char *name);
void thread_labels_deinit(struct thread_labels *labels);
