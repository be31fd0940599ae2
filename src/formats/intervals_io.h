/* Threads' intervals in a chunk, and how a reader finds those of a sample. See docs/file-format.md.
 */
#pragma once

#include "base/idmap.h"
#include "base/strpool.h"
#include "event/record.h"

/* Appends those of a sample of waiting, or of a RECORD_INTERVALS. */
void intervals_write(buffer *body, const struct record *record);

/* A lock that samples have by a made-up address. */
struct stored_lock {
    u64 key; /* that address */
    const char *name;
};

typedef TABLE(struct stored_lock) stored_locks;

void named_lock_write(buffer *body, const struct named_lock *lock);
bool named_locks_read(struct cursor *body, stored_locks *locks, struct strpool *strings);

/* The lists whose samples have not come yet. A zeroed one is empty. */
struct interval_store {
    struct idmap waiting;       /* by thread and time */
    struct stored_list *given;  /* to the latest sample */
    struct record_sink running; /* if it is set, it gets the lists that have no sample */
};

bool interval_store_read(struct interval_store *store, struct cursor *body);
/* NULL if the sample has none. Valid until the next call. */
const struct interval_list *interval_store_take(struct interval_store *store,
                                                const struct record *sample);
void interval_store_deinit(struct interval_store *store);
