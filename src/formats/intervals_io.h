/* Threads' intervals in a chunk, and how a reader finds those of a sample. See docs/file-format.md.
 */
#pragma once

#include "base/idmap.h"
#include "event/record.h"

/* Appends those of a sample of waiting, or of a RECORD_INTERVALS. */
void intervals_write(buffer *body, const struct record *record);

/* The lists whose samples have not come yet. A zeroed one is empty. */
struct interval_store {
    struct idmap waiting;      /* by thread and time */
    struct stored_list *given; /* to the latest sample */
};

bool interval_store_read(struct interval_store *store, struct cursor *body);
/* NULL if the sample has none. Valid until the next call. */
const struct interval_list *interval_store_take(struct interval_store *store,
                                                const struct record *sample);
void interval_store_deinit(struct interval_store *store);
